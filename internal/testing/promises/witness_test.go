package promises

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/internal/collective"
)

// In a fate, each rank has a letter.
const (
	listens = 'w' // on a wildcard, until no other rank is left
	leaves  = 'l' // before any dies
	dies    = 'd'
	flees   = 'f' // it leaves when it hears of a death, but not while others are still dying
)

// A listener must be told of each rank that dies, and of no other.
func TestEveryDeathIsReportedWhoeverElseHasGone(t *testing.T) {
	for name, c := range map[string]struct{ layout, fates string }{
		"its witnesses have just left":     {"ABCDEFGH", "wllldlll"},
		"others have left on one side":     {"ABCDEFGH", "wfdllllf"},
		"its witnesses die with it":        {"ABCDEFGH", "wfddddff"},
		"three hosts in a row":             {"AABBCCDDEE", "wfddddddff"},
		"all but one":                      {"ABCDEF", "ddwddd"},
		"around a rank that has left":      {"ABCDEFGH", "wfdldddf"},
		"every other rank":                 {"ABCDEFGH", "wdfdfdfd"},
		"and the rest all leave in a rush": {"ABCDEFGH", "wfffdfff"},
	} {
		t.Run(name, func(t *testing.T) {
			var want []int
			for rank, fate := range c.fates {
				if fate == dies {
					want = append(want, rank)
				}
			}
			if got := reportedDeaths(t, c.layout, c.fates); !slices.Equal(got, want) {
				t.Errorf("the deaths of %v were reported, want %v", got, want)
			}
		})
	}
}

// reportedDeaths sends no message, so that the ranks have only the links that they make by themselves.
func reportedDeaths(t *testing.T, layout, fates string) (reported []int) {
	var ready, dead sync.WaitGroup
	ready.Add(len(fates))
	dead.Add(strings.Count(fates, string(dies)))
	errs := commtest.Try(t, layout, func(ctx context.Context, world *comm.Comm) error {
		ctx, cancel := context.WithTimeout(ctx, hangLimit)
		defer cancel()
		fate := fates[world.Rank()]
		if fate == leaves {
			defer ready.Done()
			return world.Close()
		}
		ready.Done()
		if ready.Wait(); fate == dies {
			defer dead.Done()
			commtest.Kill(world)
		}
		for {
			_, err := comm.Probe(ctx, world, comm.AnySource, 0)
			op, _ := errors.AsType[*comm.OpError](err)
			if !errors.Is(err, comm.ErrPeerGone) {
				return err
			}
			if fate == flees || op.Peer == comm.NoRank {
				dead.Wait()
				return nil
			}
			reported = append(reported, op.Peer)
		}
	})
	if err := errs[strings.IndexRune(fates, listens)]; err != nil {
		t.Error(err)
	}
	slices.Sort(reported)
	return reported
}

// Rank 1 and the stopped rank 3 see the death. All the ranks 1, 2, 4 or 8 places on from rank 1 are dead or stopped.
func TestNewsOfADeathNeedsNoneOfTheRanksAfterIt(t *testing.T) {
	const layout, dead = "ABCDEFGHIJ", 2
	var stopped, heard sync.WaitGroup
	stopped.Add(len(layout) - dead - 1)
	heard.Add(1)
	errs := commtest.Try(t, layout, func(ctx context.Context, world *comm.Comm) error {
		switch rank := world.Rank(); {
		case rank == 0:
			defer heard.Done()
			ctx, cancel := context.WithTimeout(ctx, hangLimit)
			defer cancel()
			_, err := comm.Probe(ctx, world, comm.AnySource, 0)
			return err
		case rank == dead:
			stopped.Wait()
			commtest.Kill(world)
		case rank > dead:
			e := (*collective.Comm)(world).Group().Engine
			e.Lock()
			defer e.Unlock()
			stopped.Done()
		}
		heard.Wait()
		return nil
	})
	if op, _ := errors.AsType[*comm.OpError](errs[0]); !errors.Is(errs[0], comm.ErrPeerGone) || op.Peer != dead {
		t.Errorf("got %v", errs[0])
	}
}
