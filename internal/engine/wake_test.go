package engine_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/progress"
)

// Each of these tests puts a call to sleep, and then does the one thing that must wake it.

func TestMessageWakesReceive(t *testing.T) {
	parkedAndNapping(t, func(t *testing.T, timing progress.Timing) {
		for _, layout := range []string{"aa", "ab"} {
			ranks := startRanks(t, layout, timing)
			for _, size := range []int{eagerSize, pipedSize, largeSize, eagerSize} {
				received := ranks[0].startRecv(size, 1, 0)
				ranks[0].untilAsleep()
				check(t, ranks[1].send(size, 0, 0))
				check(t, <-received)
			}
		}
	})
}

func TestCancelWakesWait(t *testing.T) {
	parkedAndNapping(t, func(t *testing.T, timing progress.Timing) {
		r := startRanks(t, "aa", timing)[0]
		h := r.irecv(eagerSize, 1, 0)
		waited := start(func() error {
			_, err := wait(h)
			return err
		})
		r.untilAsleep()
		h.Cancel()
		if err := <-waited; !errors.Is(err, context.Canceled) {
			t.Errorf("Wait returned %v", err)
		}
	})
}

func TestNewsWakesReceive(t *testing.T) {
	for _, c := range []struct {
		name   string
		happen func(ranks []testRank)
		want   error
	}{
		{"leaving", func(ranks []testRank) { ranks[1].Close() }, fault.ErrPeerGone},
		{"death", func(ranks []testRank) { ranks[2].NeighborEnded(1) }, fault.ErrPeerGone},
		{"abort", func(ranks []testRank) { ranks[2].Abort(nil) }, fault.ErrAborted},
	} {
		t.Run(c.name, func(t *testing.T) {
			parkedAndNapping(t, func(t *testing.T, timing progress.Timing) {
				ranks := startRanks(t, "aaa", timing)
				received := ranks[0].startRecv(eagerSize, 1, 0)
				ranks[0].untilAsleep()
				c.happen(ranks)
				if err := <-received; !errors.Is(err, c.want) {
					t.Errorf("Recv returned %v, not %v", err, c.want)
				}
			})
		})
	}
}

// The second wait has the first one's sleeper.
func TestEveryWaitThatAsksIsWokenWhenItStalls(t *testing.T) {
	r := startRanks(t, "aa", progress.Timing{Stall: time.Millisecond, Tick: time.Millisecond})[0]
	for range 2 {
		r.locked(func() {
			var stalled bool
			cond := progress.Cond{Holds: func() bool { return stalled }, Stalled: func() { stalled = true }}
			check(t, r.Engine.WaitLocked(t.Context(), &progress.Place{Group: r.Group.Group, Peer: 1}, &cond))
		})
	}
}

// fillLane leaves no room in the lane to a neighbor, and returns the send that is queued behind that many.
func (r testRank) fillLane(to int) (queued engine.Handle, sent int) {
	r.locked(func() {
		for ; ; sent++ {
			if request := r.SendLocked(message(pattern(eagerSize, 0), to, 0), link.Now); request != nil {
				queued = request.HandleLocked(engine.OriginOf(to, engine.ByIsend), nil)
				return
			}
		}
	})
	return queued, sent
}

func TestRankThatComputesMakesRoomAndWakesSender(t *testing.T) {
	parkedAndNapping(t, func(t *testing.T, timing progress.Timing) {
		ranks := startRanks(t, "aa", timing)
		resume := ranks[1].stop()
		_, before := ranks[0].fillLane(1)
		sent := ranks[0].startSend(eagerSize, 1, 0)
		ranks[0].untilAsleep()
		resume()
		check(t, <-sent)
		for range before + 2 {
			check(t, ranks[1].recv(eagerSize, 0, 0))
		}
	})
}

func TestReturnOfAPipeBufferWakesSender(t *testing.T) {
	parkedAndNapping(t, func(t *testing.T, timing progress.Timing) {
		ranks := startRanks(t, "aa", timing)
		resume := ranks[1].stop()
		for full := false; !full; {
			check(t, ranks[0].send(pipedSize, 1, 0))
			ranks[0].locked(func() { full = ranks[0].Engine.Host.Pipe.NextFree() == 0 })
		}
		sent := ranks[0].startSend(pipedSize, 1, 1)
		ranks[0].untilAsleep()
		resume()
		check(t, <-sent)
		check(t, ranks[1].recv(pipedSize, 0, 1))
	})
}

func TestStreamThatStartsAtAFullLaneAsksForRoom(t *testing.T) {
	parkedAndNapping(t, func(t *testing.T, timing progress.Timing) {
		ranks := startRanks(t, "aa", timing)
		sender, receiver := ranks[0], ranks[1]
		sent := sender.startSend(largeSize, 1, 1)
		_, err := receiver.Probe(t.Context(), 0, 1)
		check(t, err)
		resume := sender.stop()
		received := receiver.startRecv(largeSize, 0, 1)
		receiver.untilAsleep()
		resumeReceiver := receiver.stop()
		for sender.SendLocked(message(nil, 1, 0), link.Now) == nil {
		}
		resume()
		sender.until(func() bool { return sender.Engine.Host.LanesInUse() != 0 && !sender.Engine.Host.HasArrivals() }) // it has read the CTS
		resumeReceiver()
		check(t, <-sent)
		check(t, <-received)
	})
}

func TestQueuedSendEndsThoughTicksNeverStop(t *testing.T) {
	ranks := startRanks(t, "aa", progress.Timing{Stall: never, Tick: 10 * time.Millisecond})
	sender, resume := ranks[0], ranks[1].stop()
	h, _ := sender.fillLane(1)
	resume()
	sender.until(func() bool {
		sender.Engine.RemindLocked(progress.Soon) // as if by another request
		return h.RequestLocked().Done()
	})
}
