package engine

import (
	"testing"
	"time"
)

func TestCloseWakesKeeper(t *testing.T) {
	check(t, startRanks(t, "a", parking)[0].Close())
}

func TestStartedReceiveProgressesWhileRankComputes(t *testing.T) {
	for name, c := range map[string]struct {
		size   int
		timing Timing
	}{
		"large, with no lazy tick": {offeredSize, Timing{Stall: never, Tick: time.Millisecond, LazyTick: never}},
		"small":                    {eagerSize, Timing{Stall: never, Tick: time.Millisecond}},
	} {
		t.Run(name, func(t *testing.T) {
			ranks := startRanks(t, "aa", c.timing)
			ranks[0].irecvBytes(eagerSize, 1, 1) // never matched: ticks are lazy so far
			h := ranks[0].irecvBytes(c.size, 1, 0)
			ranks[0].until(func(e *Engine) bool { return !e.duty.ticking })
			check(t, ranks[1].send(c.size, 0, 0))
			ranks[0].until(func(*Engine) bool { return h.request.state == done })
		})
	}
}

func TestTickMovesMessageWhileRequestsKeepStarting(t *testing.T) {
	ranks := startRanks(t, "aa", parking)
	h := ranks[0].irecvBytes(offeredSize, 1, 0)
	sent := start(func() error { return ranks[1].send(offeredSize, 0, 0) })
	ranks[0].until(func(e *Engine) bool {
		e.startTickingLocked(false)
		e.mu.Unlock()
		e.tick()
		e.mu.Lock()
		return h.request.state == done
	})
	check(t, <-sent)
}

// Arming the bell would cost every sender a system call.
func TestTicksGoOnWhileRequestsKeepStarting(t *testing.T) {
	r := startRanks(t, "aa", parking)[0]
	for range 3 {
		r.irecvBytes(eagerSize, 1, 0)
		r.engine.tick()
		r.locked(func(e *Engine) {
			if !e.duty.ticking || e.duty.keeperArmed {
				t.Fatal("the keeper has taken over from the timer")
			}
		})
	}
}

func TestSmallRequestsLeaveKeeperAlone(t *testing.T) {
	ranks := startRanks(t, "aa", parking)
	bell := &ranks[0].engine.host.Bells().Keeper
	before := bell.Ticket()
	for range 100 {
		h := ranks[0].irecvBytes(eagerSize, 1, 0)
		check(t, ranks[1].send(eagerSize, 0, 0))
		_, _, err := h.Wait(t.Context(), "Wait")
		check(t, err)
	}
	if bell.Ticket() != before {
		t.Error("the keeper's bell was armed or rung")
	}
}

// TryProbe on a derived group asks its peer a question, and returns at once.
func TestQuestionReachesRankThatComputes(t *testing.T) {
	for name, full := range map[string]bool{"with room": false, "through a full lane": true} {
		t.Run(name, func(t *testing.T) {
			ranks := derive(startRanks(t, "aa", parking))
			if full {
				ranks[0].fillLane(1)
			}
			_, _, err := ranks[0].TryProbe(1, 0)
			check(t, err)
			ranks[0].lullKeeper()
			ranks[1].until(func(*Engine) bool { return ranks[1].watches.subscribers[0] })
		})
	}
}

func TestKeeperTakesOverFromNappingCall(t *testing.T) {
	ctx := t.Context()
	for name, c := range map[string]struct{ call, answer func(testRank) error }{
		"Recv": {
			func(r testRank) error { return r.recv(eagerSize, 1, 0) },
			func(r testRank) error { return r.send(eagerSize, 0, 0) },
		},
		"Sendrecv": {
			func(r testRank) error {
				_, err := r.Sendrecv(ctx, bufferOf(0), NoRank, bufferOf(offeredSize), 1, 0)
				return err
			},
			func(r testRank) error { return r.recv(offeredSize, 0, 0) },
		},
		"a collective": {
			func(r testRank) error {
				return r.run(func(c *Collective) error {
					c.StartRecv(1, nil, 0)
					return c.Complete(ctx)
				})
			},
			func(r testRank) error {
				return r.run(func(c *Collective) error {
					c.StartSend(0, nil, 0)
					return c.Complete(ctx)
				})
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			ranks := startRanks(t, "aa", napping)
			first := start(func() error { return c.call(ranks[0]) })
			ranks[0].untilAsleep(1)
			second := ranks[0].startRecv(1, 1)
			ranks[0].untilAsleep(2)

			check(t, c.answer(ranks[1]))
			check(t, <-first)
			ranks[0].untilAsleep(1)
			check(t, ranks[1].send(eagerSize, 0, 1))
			check(t, <-second)
		})
	}
}

// Without this each of those waits would arm the keeper's bell, which only costs time.
func TestManyWaitsBesideParkedCallStartTicking(t *testing.T) {
	ranks := startRanks(t, "aa", parking)
	r := ranks[0]
	parked := r.startRecv(1, 1)
	r.untilAsleep(1)
	r.locked(func(e *Engine) { e.duty.waits = 4*hurriedWaits - 2 })
	for _, want := range []bool{false, true} {
		received := r.startRecv(1, 0)
		r.untilAsleep(2)
		check(t, ranks[1].send(eagerSize, 0, 0))
		check(t, <-received)
		r.locked(func(e *Engine) {
			if e.duty.ticking != want {
				t.Errorf("after %d waits, ticking is %v", e.duty.waits, e.duty.ticking)
			}
		})
	}
	check(t, ranks[1].send(eagerSize, 0, 1))
	check(t, <-parked)
}
