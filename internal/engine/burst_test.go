package engine_test

import (
	"errors"
	"testing"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/progress"
)

// startExpectingBursts starts two ranks whose link expects three sends at a time from rank 0. No pause ends a burst.
func startExpectingBursts(t *testing.T, timing progress.Timing) []testRank {
	timing.BurstGap = never
	ranks := startRanks(t, "ab", timing)
	pass(ranks[0], ranks[1], eagerSize, 0)
	_, err := wait(ranks[0].burst(3))
	check(t, err)
	ranks[1].receiveBurst(3)
	return ranks
}

func (r testRank) burst(sends int) (last engine.Handle) {
	for tag := range sends {
		last = r.isend(eagerSize, 1, tag)
	}
	return last
}

func (r testRank) receiveBurst(sends int) {
	for tag := range sends {
		check(r.t, r.recv(eagerSize, 0, tag))
	}
}

func TestShortBurstGoesAtAnyWait(t *testing.T) {
	for name, call := range map[string]func(testRank, engine.Handle){
		"Wait":    func(_ testRank, h engine.Handle) { wait(h) },
		"Test":    func(_ testRank, h engine.Handle) { h.Test() },
		"WaitAll": func(r testRank, h engine.Handle) { engine.WaitRun(r.t.Context(), "WaitAll", []engine.Handle{h}) },
		"WaitAny": func(r testRank, h engine.Handle) { engine.WaitAny(r.t.Context(), h.Group(), []engine.Handle{h}) },
		"Recv": func(r testRank, _ engine.Handle) {
			r.startRecv(eagerSize, 1, 0)
			r.untilAsleep()
		},
		"Close": func(r testRank, _ engine.Handle) {
			start(r.Close)
			r.until(r.Closed.Load)
		},
	} {
		t.Run(name, func(t *testing.T) {
			ranks := startExpectingBursts(t, parking)
			call(ranks[0], ranks[0].burst(2))
			ranks[0].stop() // or its socket goroutine would push them in the end
			ranks[1].receiveBurst(2)
		})
	}
}

func TestShortBurstGoesWhileTheProgramComputes(t *testing.T) {
	ranks := startExpectingBursts(t, progress.UntimedWaits)
	ranks[0].burst(2)
	ranks[1].receiveBurst(2)
}

func TestCloseReportsAFrameThatWasHeldWhenItsPeerDied(t *testing.T) {
	ranks := startExpectingBursts(t, parking)
	r := ranks[0]
	r.locked(func() { // the lock keeps the socket goroutine from writing it
		if r.SendLocked(message(nil, 1, 0), link.InBurst) != nil {
			t.Fatal("the send has not succeeded")
		}
		ranks[1].Kill()
		for r.Members[1].Fate == link.Present {
			r.LinkTo(1).Serve()
		}
	})
	if err := r.Close(); !errors.Is(err, fault.ErrLoss) {
		t.Errorf("Close returned %v", err)
	}
}
