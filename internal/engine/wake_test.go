package engine

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/fault"
)

func TestMessageWakesReceive(t *testing.T) {
	parkedAndNapping(t, func(t *testing.T, timing Timing) {
		ranks := startRanks(t, "aa", timing)
		for _, inPlace := range []bool{false, true} {
			received := ranks[0].startRecv(1, 0)
			ranks[0].untilAsleep(1)
			if !inPlace {
				check(t, ranks[1].send(eagerSize, 0, 0))
			} else if !ranks[1].TrySend(make([]byte, eagerSize), eagerSize, byteInfo, 0, 0) {
				t.Fatal("the message did not go in place")
			}
			check(t, <-received)
		}
	})
}

func TestCancelWakesWait(t *testing.T) {
	parkedAndNapping(t, func(t *testing.T, timing Timing) {
		r := startRanks(t, "aa", timing)[0]
		h := r.irecvBytes(eagerSize, 1, 0)
		r.lullKeeper()
		waited := start(func() error {
			_, _, err := h.Wait(context.Background(), "Wait")
			return err
		})
		r.untilAsleep(1)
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
			parkedAndNapping(t, func(t *testing.T, timing Timing) {
				ranks := startRanks(t, "aaa", timing)
				received := ranks[0].startRecv(1, 0)
				ranks[0].untilAsleep(1)
				c.happen(ranks)
				if err := <-received; !errors.Is(err, c.want) {
					t.Errorf("Recv returned %v, not %v", err, c.want)
				}
			})
		})
	}
}

// The look that a call takes before it naps may itself end the wait. No bell
// rings for that, so the alert must keep the call from lying down.
func TestLastLookPreventsNap(t *testing.T) {
	ranks := startRanks(t, "aa", napping)
	check(t, ranks[1].send(eagerSize, 0, 0))
	ranks[0].locked(func(e *Engine) {
		w := e.world.waiter("Recv", 1, 0)
		w.request = e.world.startReceiveLocked(nil, bufferOf(eagerSize), nil, 1, 0)
		w.napLocked()
		w.endLocked()
		if w.request.state != done {
			t.Error("the receive is not done")
		}
	})
}

// A spin ends by itself, so without this it would only be late.
func TestAlertReachesSpinningCall(t *testing.T) {
	startRanks(t, "a", parking)[0].locked(func(e *Engine) {
		seen := e.alerts.Load()
		e.duty.outside++
		e.alertLocked()
		e.duty.outside--
		if e.alerts.Load() == seen {
			t.Error("the word that a spinning call looks at has not changed")
		}
	})
}

// Close waits like this, but with a limit that would hide a lost alert.
func TestEndOfRelayWakesWaitForAnything(t *testing.T) {
	ranks := startRanks(t, "aa", parking)
	restart := ranks[1].stopKeeper()
	relayed := start(func() error {
		ranks[0].locked(func(e *Engine) {
			e.world.breakOffLocked(errors.New("a failure"))
			e.awaitAllLocked(never, func() bool { return len(e.news.relays) == 0 })
		})
		return nil
	})
	ranks[0].untilAsleep(1)
	restart()
	<-relayed
}

// The second wait has the first one's sleeper, and its timer.
func TestEveryCuriousWaitIsWokenWhenItStalls(t *testing.T) {
	timing := parking
	timing.Stall = time.Millisecond
	r := startRanks(t, "aa", timing)[0]
	for range 2 {
		r.locked(func(*Engine) {
			w := r.waiter("Recv", 1, 0)
			defer w.endLocked()
			for w.curious = true; !w.stalled; {
				check(t, w.pauseLocked(t.Context()))
			}
		})
	}
}
