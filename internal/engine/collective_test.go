package engine

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/hostmem"
)

// run makes body one collective, which is the same call on every rank.
func (r testRank) run(body func(*Collective) error) error {
	c := new(Collective)
	if err := r.Begin(context.Background(), c, &Call{1}, nil); err != nil {
		return err
	}
	err := body(c)
	c.End(err, -1, 0)
	return err
}

// A counter stands for the posts that rank 1 makes on a board.
type counter struct {
	word     atomic.Uint64
	sleepers hostmem.RankSet
}

func (c *counter) post(by testRank) {
	c.word.Add(1)
	c.sleepers.Wake(by.Host())
}

func (r testRank) startAwait(posts *counter, target uint64) <-chan error {
	flag := hostmem.Flag{Word: &posts.word, Target: target, Sleepers: &posts.sleepers}
	return start(func() error {
		return r.run(func(c *Collective) error { return c.Await(context.Background(), 1, flag) })
	})
}

func TestPostWakesCollective(t *testing.T) {
	parkedAndNapping(t, func(t *testing.T, timing Timing) {
		ranks := startRanks(t, "aa", timing)
		var posts counter
		awaited := ranks[0].startAwait(&posts, 2)
		for range 2 { // the first empties the set of sleepers, which must be joined again
			ranks[0].untilAsleep(1)
			posts.post(ranks[1])
		}
		check(t, <-awaited)
	})
}

func TestPostWakesCollectiveParkedBesideNappingCall(t *testing.T) {
	ranks := startRanks(t, "aa", napping)
	received := ranks[0].startRecv(1, 0)
	ranks[0].untilAsleep(1)
	var posts counter
	awaited := ranks[0].startAwait(&posts, 2)
	for range 2 {
		ranks[0].untilAsleep(2)
		posts.post(ranks[1])
	}
	check(t, <-awaited)
	check(t, ranks[1].send(eagerSize, 0, 0))
	check(t, <-received)
}

func TestCloseWakesCollective(t *testing.T) {
	parkedAndNapping(t, func(t *testing.T, timing Timing) {
		r := derive(startRanks(t, "aa", timing))[0]
		awaited := r.startAwait(new(counter), 1)
		r.untilAsleep(1)
		check(t, r.Close())
		if err := <-awaited; !errors.Is(err, fault.ErrClosed) {
			t.Errorf("Await returned %v", err)
		}
	})
}

func TestAnswerWakesDispute(t *testing.T) {
	ranks := startRanks(t, "aa", parking)
	check(t, ranks[1].run(func(*Collective) error { return nil }))
	restart := ranks[1].stopKeeper()
	disputed := start(func() error {
		// An answer that showed a difference would break the group, and that too wakes it.
		return ranks[0].run(func(c *Collective) error { return c.Dispute(context.Background(), 1, *c.Signature()) })
	})
	ranks[0].untilAsleep(1)
	restart()
	if err := <-disputed; !errors.Is(err, fault.ErrMismatch) {
		t.Errorf("Dispute returned %v", err)
	}
}

func TestFailureLaterInBatchWakesCollective(t *testing.T) {
	timing := parking
	timing.Stall = 0 // only a collective that has stalled looks at the rest of its batch
	ranks := startRanks(t, "aaa", timing)
	completed := start(func() error {
		return ranks[0].run(func(c *Collective) error {
			c.StartRecv(1, make([]byte, 4), 4)
			c.StartRecv(2, make([]byte, 4), 4)
			return c.Complete(context.Background())
		})
	})
	ranks[0].untilAsleep(1)
	check(t, ranks[2].run(func(c *Collective) error {
		c.StartSend(0, make([]byte, 3), 3)
		return c.Complete(context.Background())
	}))
	err := <-completed
	if got, ok := errors.AsType[*LengthError](err); !ok || *got != (LengthError{Member: 2, Sent: 3, Expected: 4}) {
		t.Errorf("Complete returned %#v", err)
	}
}
