package engine

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"
)

// linkedRanks are two whose link is up, and for which no pause ends a burst.
func linkedRanks(t *testing.T, timing Timing) []testRank {
	timing.BurstGap = never
	ranks := startRanks(t, "ab", timing)
	check(t, ranks[0].send(eagerSize, 1, 0))
	check(t, ranks[1].recv(eagerSize, 0, 0))
	return ranks
}

// burst starts that many sends to rank 1, and says after each whether frames are held.
func (r testRank) burst(sends int) (held []bool, last Handle) {
	for tag := range sends {
		last = r.isendBytes(eagerSize, 1, tag)
		r.locked(func(*Engine) { held = append(held, r.members[1].holds()) })
	}
	return held, last
}

func (r testRank) receiveBurst(sends int) {
	for tag := range sends {
		status, err := r.Recv(context.Background(), "Recv", bufferOf(eagerSize), nil, 0, AnyTag)
		if check(r.t, err); status.Tag != tag {
			r.t.Fatalf("message %d has tag %d", tag, status.Tag)
		}
	}
}

func (r testRank) teachBurst(to testRank, sends int) {
	r.burst(sends)
	r.locked((*Engine).endBurstsLocked)
	to.receiveBurst(sends)
}

func TestBurstIsHeldUntilItIsAsLongAsTheLast(t *testing.T) {
	ranks := linkedRanks(t, parking)
	for _, want := range [][]bool{{false, false, false}, {true, true, false}, {true, true, false, false}, {true, true, true, false}} {
		if held, _ := ranks[0].burst(len(want)); !slices.Equal(held, want) {
			t.Errorf("frames are held %v, want %v", held, want)
		}
		ranks[1].receiveBurst(len(want)) // with no help from the sender
		ranks[0].locked((*Engine).endBurstsLocked)
	}
}

func TestShortBurstGoesAtAnyWait(t *testing.T) {
	ctx := context.Background()
	for name, wait := range map[string]func(testRank, Handle){
		"Wait":    func(_ testRank, h Handle) { h.Wait(ctx, "Wait") },
		"Test":    func(_ testRank, h Handle) { h.Test() },
		"WaitAll": func(_ testRank, h Handle) { Reap([]Handle{h}) },
		"WaitAny": func(_ testRank, h Handle) { WaitAny(ctx, 1, func(int) Handle { return h }) },
		"Recv":    func(r testRank, _ Handle) { r.startRecv(0, 0) },
		"Close":   func(r testRank, _ Handle) { go r.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			ranks := linkedRanks(t, parking)
			ranks[0].teachBurst(ranks[1], 3)
			_, last := ranks[0].burst(2)
			wait(ranks[0], last)
			ranks[1].receiveBurst(2)
		})
	}
}

func TestShortBurstGoesWhileTheProgramComputes(t *testing.T) {
	ranks := linkedRanks(t, UntimedWaits)
	ranks[0].teachBurst(ranks[1], 3)
	ranks[0].burst(2)
	ranks[1].receiveBurst(2)
}

func TestLinkThatDelayedAFrameHoldsNoneForLong(t *testing.T) {
	ranks := linkedRanks(t, parking)
	ranks[0].teachBurst(ranks[1], 4)
	ranks[0].burst(3)
	ranks[0].locked(func(e *Engine) { e.pushLocked(e.world.members[1], e.now()+never+time.Second) })
	ranks[0].locked((*Engine).endBurstsLocked)
	ranks[1].receiveBurst(3)
	if held, _ := ranks[0].burst(3); slices.Contains(held, true) {
		t.Errorf("frames are held %v", held)
	}
}

func TestCloseReportsAFrameThatWasHeldWhenItsPeerDied(t *testing.T) {
	ranks := linkedRanks(t, parking)
	ranks[0].teachBurst(ranks[1], 3)
	ranks[0].locked(func(e *Engine) { // the lock keeps the porter from writing it
		_, err := e.world.startSendLocked(nil, bufferOf(eagerSize), 1, 0, false)
		check(t, err)
		ranks[1].locked(func(e *Engine) { e.closeLinkLocked(e.world.members[0], down) })
		for p := e.world.members[1]; p.fate == present; {
			e.serveLinkLocked(p)
		}
	})
	if err := ranks[0].Close(); !errors.Is(err, errLoss) {
		t.Errorf("Close returned %v", err)
	}
}
