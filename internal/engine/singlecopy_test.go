package engine

import (
	"os"
	"testing"

	"github.com/shmcomm/shmcomm/internal/copier"
	"github.com/shmcomm/shmcomm/internal/sys"
)

func needSingleCopy(t *testing.T) {
	if probe := make([]byte, 1); sys.ReadProcess(os.Getpid(), probe, sys.Address(bufferOf(1<<20).Bytes)) != nil {
		t.Skip("this system has no copy between processes")
	}
}

func TestHowALargeMessageMoves(t *testing.T) {
	needSingleCopy(t)
	for _, c := range []struct {
		name                                 string
		crowded, mapped, blocking, exchanges bool
		want                                 requestState
	}{
		{name: "the sender may be computing", want: pulling},
		{name: "the sender waits", blocking: true, want: receiving},
		{name: "both ranks send", exchanges: true, want: receiving},
		{name: "crowded", crowded: true, blocking: true, exchanges: true, want: pulling},
		{name: "from Alloc, and near", mapped: true, blocking: true, exchanges: true, want: pulling},
	} {
		t.Run(c.name, func(t *testing.T) {
			ranks := startRanks(t, "aa", parking, func(config *Config) { config.Crowded, config.SingleCopy = c.crowded, true })
			sender, receiver, b := ranks[0], ranks[1], bufferOf(offeredSize)
			if c.mapped {
				var err error
				b.Bytes, err = sender.engine.host.Alloc(offeredSize)
				check(t, err)
			}
			if c.exchanges {
				defer receiver.isendBytes(offeredSize, 0, 1).Cancel()
			}
			var send Handle
			sender.locked(func(*Engine) {
				r, err := sender.startSendLocked(nil, b, 1, 0, c.blocking)
				check(t, err)
				send = sender.handleLocked(r, Origin{})
			})
			receive := receiver.irecvBytes(offeredSize, 0, 0)
			receiver.locked(func(e *Engine) {
				if e.progressLocked(nil); receive.request.state != c.want {
					t.Errorf("the receive is in state %d, want %d", receive.request.state, c.want)
				}
			})
			sent := start(func() error { _, _, err := send.Wait(t.Context(), "Wait"); return err })
			_, _, err := receive.Wait(t.Context(), "Wait")
			check(t, err)
			check(t, <-sent)
		})
	}
}

func TestRankThatIsLastIntoAnExchangeLearnsToAskForChunks(t *testing.T) {
	needSingleCopy(t)
	ranks := startRanks(t, "aa", parking, func(config *Config) { config.Crowded, config.SingleCopy = false, true })
	early, late := ranks[0], ranks[1]
	for round, c := range []struct {
		sends bool
		want  requestState
	}{{true, pulling}, {true, receiving}, {false, receiving}, {false, pulling}} {
		early.locked(func(e *Engine) { e.world.members[1].neighbor.Out.Copier = copier.Copier{} }) // so that it asks for no trial
		theirs := []Handle{early.isendBytes(offeredSize, 1, 0)}
		var ours []Handle
		late.locked(func(e *Engine) { // the lock keeps the keeper from finishing the receive first
			r := late.startReceiveLocked(nil, bufferOf(offeredSize), nil, 0, 0)
			if e.progressLocked(nil); r.state != c.want {
				t.Errorf("in round %d the receive is in state %d, want %d", round, r.state, c.want)
			}
			ours = append(ours, late.handleLocked(r, Origin{}))
			if c.sends {
				r, err := late.startSendLocked(nil, bufferOf(offeredSize), 0, 0, false)
				check(t, err)
				ours = append(ours, late.handleLocked(r, Origin{}))
			}
		})
		if c.sends {
			theirs = append(theirs, early.irecvBytes(offeredSize, 1, 0))
		}
		var waits []<-chan error
		for _, h := range append(ours, theirs...) {
			waits = append(waits, start(func() error { _, _, err := h.Wait(t.Context(), "Wait"); return err }))
		}
		for _, done := range waits {
			check(t, <-done)
		}
	}
}
