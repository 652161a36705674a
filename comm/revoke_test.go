package comm_test

import (
	"context"
	"errors"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/member"
)

// News of a Shrink goes 1, 2, 4 and 8 places on. Of those that would tell the last
// rank, three are dead and one is stopped. The relay asks that one, and then both die.
func TestShrinkReachesARankWhoseNoticeDiedWithOthers(t *testing.T) {
	const caller, relay, stopped, last = 6, 8, 10, 11
	ready, done, relayDead := newGate(9), newGate(8), make(chan struct{})
	survive(t, "AAAAAAAAAAAA", func(ctx context.Context, world *comm.Comm) (err error) {
		g := member.Of((*collective.Comm)(world).Messages())
		for _, dead := range []int{3, 7, 9} {
			if world.Rank() == dead {
				commtest.Kill(world)
			}
		}
		for _, dead := range []int{3, 7, 9} {
			err = errors.Join(err, wantKind("Probe", errOf(comm.Probe(ctx, world, dead, 0)), comm.ErrPeerGone))
		}
		if world.Rank() == stopped {
			g.Engine.Lock()
			ready.pass()
			done.pass()
			g.Engine.Unlock()
			commtest.Kill(world)
		}
		if ready.pass(); world.Rank() == last {
			<-relayDead
			g.NeighborEnded(stopped)
		}
		if world.Rank() != caller {
			err = errors.Join(err, awaitRevoked(ctx, world))
		}
		if world.Rank() == relay {
			defer close(relayDead)
			commtest.Kill(world)
		}
		defer done.pass()
		_, shrinkErr := world.Shrink(ctx)
		return errors.Join(err, shrinkErr)
	})
}
