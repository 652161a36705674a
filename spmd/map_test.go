package spmd_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/spmd"
)

func upTo(n int) []int { return slices.Collect(spmd.Share{Step: 1, Len: n}.All()) }

func TestMapKeepsOrderAndErrors(t *testing.T) {
	spell := func(_ context.Context, n int) (string, error) {
		if n%7 == 3 {
			return "partial", fmt.Errorf("no %d", n)
		}
		return strings.Repeat("x", n*1000), nil
	}
	for _, layout := range []string{"A", "AA", "AAAAA", "ABAB"} {
		commtest.RunHosts(t, layout, func(ctx context.Context, c *comm.Comm) error {
			for _, n := range []int{0, 2, 100} {
				results, err := spmd.Map(ctx, c, upTo(n), spell)
				if err != nil {
					return err
				}
				if c.Rank() == 0 && len(results) != n || c.Rank() != 0 && results != nil {
					t.Errorf("%s: rank %d has %d results of %d", layout, c.Rank(), len(results), n)
				}
				for i, got := range results {
					want, wantErr := spell(ctx, i)
					if fmt.Sprint(got.Err) != fmt.Sprint(wantErr) || wantErr == nil && got.Value != want {
						t.Errorf("%s: task %d gave %d bytes, %v", layout, i, len(got.Value), got.Err)
					}
				}
			}
			return nil
		})
	}
}

// One task lasts until all the others are done, which only a pulling pool allows.
func TestMapWorksRoundASlowTask(t *testing.T) {
	for slow := range 2 {
		var others sync.WaitGroup
		others.Add(19)
		commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
			results, err := spmd.Map(ctx, c, upTo(20), func(_ context.Context, n int) (int, error) {
				if n == slow {
					others.Wait()
				} else {
					others.Done()
				}
				return c.Rank(), nil
			})
			for i, r := range results {
				if r.Rank != r.Value || (r.Rank == slow) != (i == slow) {
					t.Errorf("task %d: %+v", i, r)
				}
			}
			return err
		})
	}
}

func TestMapLeavesOtherMessagesAlone(t *testing.T) {
	commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
		got := make([]int, 1)
		pending := comm.Irecv(c, got, comm.AnySource, comm.AnyTag)
		if _, err := spmd.Map(ctx, c, upTo(10), func(_ context.Context, n int) (int, error) { return n, nil }); err != nil {
			return err
		}
		err := comm.WaitAll(ctx, pending, comm.Isend(c, []int{42}, (c.Rank()+1)%3, 0))
		if got[0] != 42 {
			t.Errorf("received %d", got[0])
		}
		return err
	})
}

func TestMapReportsWhatCannotTravel(t *testing.T) {
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		results, err := spmd.Map(ctx, c, []any{func() {}, "bad", nil, 1}, func(_ context.Context, task any) (any, error) {
			if task == "bad" {
				return make(chan int), nil
			}
			return task, nil
		})
		for i, r := range results {
			if (r.Err != nil) != (i < 2) {
				t.Errorf("task %d: %+v", i, r)
			}
		}
		if _, err := spmd.Map(ctx, c, upTo(1), func(context.Context, int) (func(), error) { return nil, nil }); !errors.Is(err, comm.ErrInvalid) {
			t.Errorf("a func as the result: %v", err)
		}
		return err
	})
}

func TestMapStopsEveryRankWhenOneIsCancelled(t *testing.T) {
	for quitter := range 3 {
		commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
			own, cancel := context.WithCancel(ctx)
			defer cancel()
			_, err := spmd.Map(own, c, upTo(50), func(context.Context, int) (int, error) {
				if c.Rank() == quitter {
					cancel()
				}
				return 0, nil
			})
			if failure, ok := errors.AsType[*spmd.Failure](err); !ok || failure.Ranks[0] != quitter {
				t.Errorf("rank %d cancelled; rank %d got %v", quitter, c.Rank(), err)
			}
			return nil
		})
	}
}
