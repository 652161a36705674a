package halo_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/halo"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
	"github.com/shmcomm/shmcomm/spmd"
)

// must panics, which package commtest reports.
func must[T any](v T, err error) T {
	if err == nil {
		return v
	}
	panic(err)
}

// expect returns nil if err is of that kind, unless that is nil, and has the text.
func expect(err, kind error, text string) error {
	if err != nil && errors.Is(err, cmp.Or(kind, err)) && strings.Contains(err.Error(), text) {
		return nil
	}
	return fmt.Errorf("got %v; want %v with %q", err, kind, text)
}

// ring has each rank own two IDs, and need the first of the next rank's.
func ring(ctx context.Context, c *comm.Comm) *halo.Plan {
	return must(halo.New(ctx, c, []int{2 * c.Rank(), 2*c.Rank() + 1}, []int{(c.Rank() + 1) % c.Size() * 2}))
}

func TestWrongIDsAreInvalidOnAllRanks(t *testing.T) {
	commtest.RunHosts(t, "AAB", func(ctx context.Context, c *comm.Comm) error {
		var wrong error
		for _, bad := range []struct {
			owned, ghosts [3][]int64
			text          string
		}{
			{owned: [3][]int64{{1, -7}, {}, {-7}}, text: "ID -7 is owned twice: it is owned[1] of rank 0, and owned[0] of rank 2"},
			{owned: [3][]int64{1: {5, 6, 5}}, text: "ID 5 is owned twice"},
			{owned: [3][]int64{1: make([]int64, 5000)}, text: "ID 0 is owned twice"},
			{[3][]int64{{1}, {2}, {3}}, [3][]int64{1: {3, -9}}, "no rank owns ID -9, which is ghosts[1] of rank 1"},
		} {
			_, err := halo.New(ctx, c, bad.owned[c.Rank()], bad.ghosts[c.Rank()])
			wrong = errors.Join(wrong, expect(err, comm.ErrInvalid, bad.text))
		}
		_, err := halo.New(ctx, c, nil, []uint64{math.MaxUint64})
		return errors.Join(wrong, expect(err, comm.ErrInvalid, "ID 18446744073709551615,"), coll.Barrier(ctx, c), ring(ctx, c).Close())
	})
}

func TestAMistakeOnOneRankReachesAll(t *testing.T) {
	x := func(n int) []int { return make([]int, n) }
	for text, mistake := range map[string]func(context.Context, *halo.Plan) error{
		"len(owned) is 3":  func(ctx context.Context, p *halo.Plan) error { return halo.Update(ctx, p, x(1), x(3)) },
		"len(ghosts) is 1": func(ctx context.Context, p *halo.Plan) error { return comm.WaitAll(ctx, halo.Iupdate(p, x(1), x(4))) },
		"operator is nil":  func(ctx context.Context, p *halo.Plan) error { return halo.Reduce(ctx, p, x(2), x(1), nil) },
		"pointers": func(ctx context.Context, p *halo.Plan) error {
			return halo.Update(ctx, p, []string{""}, []string{"", ""})
		},
		"overlap": func(ctx context.Context, p *halo.Plan) error {
			both := x(2)
			return halo.Update(ctx, p, both[1:], both)
		},
	} {
		commtest.RunHosts(t, "AAB", func(ctx context.Context, c *comm.Comm) error {
			p := ring(ctx, c)
			err, kind := coll.Barrier(ctx, c), error(nil)
			if c.Rank() == 0 {
				err, kind = mistake(ctx, p), comm.ErrInvalid
			}
			for err == nil {
				err = halo.Update(ctx, p, x(1), x(2))
			}
			return errors.Join(expect(err, kind, text), coll.Barrier(ctx, c))
		})
	}
}

// Long lists are cut into messages of one length whatever k is, so only what each carries can show the difference.
func TestRanksThatDisagreeGetAMismatch(t *testing.T) {
	const n = 1 << 14
	type call func(ctx context.Context, p *halo.Plan, rank int) error
	for text, call := range map[string]call{
		"rank 1 called halo.Update(int) with 2 for each ID": func(ctx context.Context, p *halo.Plan, rank int) error {
			return halo.Update(ctx, p, make([]int, n<<rank), make([]int, n<<rank))
		},
		"rank 0 called halo.Ireduce(int, Sum) with 0 for each ID": func(ctx context.Context, p *halo.Plan, rank int) error {
			return comm.WaitAll(ctx, halo.Ireduce(p, make([]int, n*rank), make([]int, n*rank), coll.Sum))
		},
		"rank 1 called halo.Reduce(int, Max)": func(ctx context.Context, p *halo.Plan, rank int) error {
			return halo.Reduce(ctx, p, make([]int, n), make([]int, n), []coll.Op[int]{coll.Sum[int], coll.Max[int]}[rank])
		},
	} {
		for _, hosts := range []string{"AA", "AB"} {
			commtest.RunHosts(t, hosts, func(ctx context.Context, c *comm.Comm) error {
				p := must(halo.New(ctx, c, idRange(c.Rank()*n, n), idRange((1-c.Rank())*n, n)))
				return errors.Join(expect(call(ctx, p, c.Rank()), comm.ErrMismatch, text), coll.Barrier(ctx, c))
			})
		}
	}
}

func idRange(first, n int) []int {
	ids := make([]int, n)
	for i := range ids {
		ids[i] = first + i
	}
	return ids
}

func TestNilAndClosedPlans(t *testing.T) {
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		_, err := halo.New[int](ctx, nil, nil, nil)
		wrong, closed := expect(err, comm.ErrInvalid, "halo.New"), ring(ctx, c)
		for p, kind := range map[*halo.Plan]error{nil: comm.ErrInvalid, {}: comm.ErrInvalid, closed: comm.ErrClosed} {
			owned, ghosts := make([]int, 2), make([]int, 1)
			wrong = errors.Join(wrong, p.Close(), p.Close(),
				expect(halo.Update(ctx, p, ghosts, owned), kind, "halo.Update"),
				expect(halo.Reduce(ctx, p, owned, ghosts, coll.Sum), kind, "halo.Reduce"),
				expect(comm.WaitAll(ctx, halo.Iupdate(p, ghosts, owned)), kind, "halo.Iupdate"),
				expect(comm.WaitAll(ctx, halo.Ireduce(p, owned, ghosts, coll.Sum)), kind, "halo.Ireduce"))
		}
		return wrong
	})
}

// Rank 2 makes its calls only once the others' have returned.
func TestARankWaitsOnlyForItsNeighbors(t *testing.T) {
	commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) (err error) {
		p := must(halo.New(ctx, c, []int{c.Rank()}, []int{[]int{1, 0, 2}[c.Rank()]}))
		calls := func() error {
			return cmp.Or(halo.Update(ctx, p, []int{0}, []int{0}), halo.Reduce(ctx, p, []int{0}, []int{0}, coll.Sum))
		}
		if c.Rank() == 2 {
			return cmp.Or(coll.Barrier(ctx, c), calls())
		}
		return cmp.Or(calls(), coll.Barrier(ctx, c))
	})
}

func TestPendingCallsLeaveOtherOwnedValuesAlone(t *testing.T) {
	commtest.RunHosts(t, "AAB", func(ctx context.Context, c *comm.Comm) error {
		p, owned, requests := ring(ctx, c), make([][2]int, 100), []comm.Request{}
		for i := range owned {
			owned[i][0] = c.Rank()
			requests = append(requests, halo.Ireduce(p, owned[i][:], []int{i}, coll.Sum))
			owned[i][1] = -1
		}
		slices.Reverse(requests)
		err := comm.WaitAll(ctx, requests...)
		for i, got := range owned {
			if want := [2]int{c.Rank() + i, -1}; got != want {
				t.Errorf("reduction %d gave %v; want %v", i, got, want)
			}
		}
		return err
	})
}

func TestRepeatedCallsDoNotAllocate(t *testing.T) {
	if jobtest.Race {
		t.Skip("the race detector allocates")
	}
	t.Setenv("SHMCOMM_ENCRYPT", "off") // crypto/tls allocates
	const n, rounds = 3000, 100
	for _, hosts := range []string{"AA", "AB"} {
		commtest.RunHosts(t, hosts, func(ctx context.Context, c *comm.Comm) (err error) {
			ids := idRange(0, 2*n)
			slices.Reverse(ids)
			p, owned, ghosts := must(halo.New(ctx, c, idRange(c.Rank()*n, n), ids)), make([]float64, 2*n), make([]float64, 4*n)
			round := func() {
				for k := 1; k <= 2; k++ {
					owned, ghosts := owned[:k*n], ghosts[:2*k*n]
					_, first := halo.Iupdate(p, ghosts, owned).Wait(ctx)
					_, second := halo.Ireduce(p, owned, ghosts, coll.Max).Wait(ctx)
					err = cmp.Or(err, first, second, halo.Update(ctx, p, ghosts, owned), halo.Reduce(ctx, p, owned, ghosts, coll.Sum))
				}
			}
			if c.Rank() == 0 {
				if allocations := jobtest.LeastAllocations(rounds, round); allocations > 0 {
					t.Errorf("on %s: %v allocations in each round", hosts, allocations)
				}
				return err
			}
			for range rounds {
				round()
			}
			return err
		})
	}
}

// BenchmarkNew has 4 ranks own that many IDs between them, in a scattered order, with a ghost for every tenth.
func BenchmarkNew(b *testing.B) {
	for _, total := range []int{1e6, 1e7} {
		b.Run(fmt.Sprint(total), func(b *testing.B) {
			commtest.Run(b, 4, func(ctx context.Context, c *comm.Comm) error {
				share := spmd.Divide(total, c.Size(), c.Rank(), spmd.Block0)
				var owned, ghosts []int64
				for i := int64(share.Start); len(owned) < share.Len; i++ {
					if owned = append(owned, i*7919%int64(total)); i%10 == 0 {
						ghosts = append(ghosts, i*104729%int64(total))
					}
				}
				err := coll.Barrier(ctx, c)
				if c.Rank() == 0 {
					b.ResetTimer()
				}
				for range b.N {
					err = cmp.Or(err, must(halo.New(ctx, c, owned, ghosts)).Close())
				}
				return err
			})
		})
	}
}
