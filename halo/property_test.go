package halo_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/halo"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/progress"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// A mesh is each rank's lists.
type mesh struct{ owned, ghosts [][]int64 }

var numberings = []func(i int64) int64{
	func(i int64) int64 { return i },
	func(i int64) int64 { return -i << 40 },
	func(i int64) int64 { return i%3<<50 + i/3 },
	func(i int64) int64 { return math.MaxInt64 - 5 + i }, // wraps round
}

func drawMesh(r *rand.Rand, ranks, ids int) mesh {
	m, number := mesh{make([][]int64, ranks), make([][]int64, ranks)}, numberings[r.IntN(len(numberings))]
	owners := r.Perm(ranks)[:1+r.IntN(ranks)]
	for _, i := range r.Perm(ids) {
		rank := owners[r.IntN(len(owners))]
		m.owned[rank] = append(m.owned[rank], number(int64(i)))
	}
	for rank := range ranks {
		switch r.IntN(4) {
		case 0: // none
		case 1: // runs that lie side by side at both ends
			for _, owner := range owners {
				m.ghosts[rank] = append(m.ghosts[rank], m.owned[owner][r.IntN(len(m.owned[owner])+1):]...)
			}
		default:
			for range r.IntN(2*ids + 1) {
				m.ghosts[rank] = append(m.ghosts[rank], number(r.Int64N(int64(ids))))
			}
		}
	}
	return m
}

// values has k for each ID, which depend also on the salt for its position.
func values[T any](ids []int64, k int, value func(uint64) T, salt func(position int) int) (all []T) {
	for position, id := range ids {
		for j := range k {
			all = append(all, value((uint64(id)+uint64(j)<<20+uint64(salt(position))<<30)*0x9e3779b97f4a7c15>>32))
		}
	}
	return all
}

func unsalted(int) int { return 0 }

// compare makes each call, with f as the operator, and checks it against a serial computation.
func compare[T comparable](ctx context.Context, p *halo.Plan, m mesh, me, k int, value func(uint64) T, op coll.Op[T], f func(a, b T) T) error {
	ghostsOf := func(rank int) []T {
		return values(m.ghosts[rank], k, value, func(position int) int { return 1 + rank + 9*position })
	}
	owned, ghosts := values(m.owned[me], k, value, unsalted), ghostsOf(me)
	updated, reduced, index := values(m.ghosts[me], k, value, unsalted), slices.Clone(owned), map[int64]int{}
	for i, id := range m.owned[me] {
		index[id] = i
	}
	for rank, ids := range m.ghosts {
		for i, v := range ghostsOf(rank) {
			if at, mine := index[ids[i/k]]; mine {
				reduced[at*k+i%k] = f(reduced[at*k+i%k], v)
			}
		}
	}

	// Each call has a slice of its own, with the ghosts after the owned values.
	var x [4][]T
	for i := range x {
		x[i] = slices.Concat(owned, ghosts)
	}
	n := len(owned)
	first, second := halo.Iupdate(p, x[0][n:], x[0][:n]), halo.Ireduce(p, x[1][:n], x[1][n:], op)
	if err := halo.Update(ctx, p, x[2][n:], x[2][:n]); err != nil {
		return err
	}
	if err := halo.Reduce(ctx, p, x[3][:n], x[3][n:], op); err != nil {
		return err
	}
	if err := comm.WaitAll(ctx, second, first); err != nil {
		return err
	}
	for i, name := range []string{"Iupdate", "Ireduce", "Update", "Reduce"} {
		if want := [][]T{slices.Concat(owned, updated), slices.Concat(reduced, ghosts)}[i%2]; !slices.Equal(x[i], want) {
			return fmt.Errorf("%s of %d × %T gave %v; want %v", name, k, value(0), x[i], want)
		}
	}
	return nil
}

func TestEveryCallMatchesASerialComputation(t *testing.T) {
	// Neither gives the same result in another order.
	mix, add := func(a, b uint8) uint8 { return 3*a + b }, func(a, b float64) float64 { return a + b }
	for seed := range 90 / jobtest.Thinning() {
		r := rand.New(rand.NewPCG(uint64(seed), 1))
		hosts, count := make([]rune, 1+seed%9), 1+r.IntN(3)
		for i := range hosts {
			hosts[i] = 'A' + rune(r.IntN(count))
		}
		config := engine.Config{Sizes: engine.DefaultSizes, Timing: progress.UntimedWaits, SingleCopy: true}
		if config.Sizes.StageSlot = 4 << 10; r.IntN(2) == 0 { // messages are cut up, lanes fill, and some must be offered
			s := &config.Sizes
			s.LaneBytes, s.EagerLocal, s.EagerRemote, s.Credits = 16<<10, 50<<r.IntN(5), 50<<r.IntN(5), 4<<10<<r.IntN(6)
		}
		m, bytes, floats := drawMesh(r, len(hosts), r.IntN(1+r.IntN(200))), 1+r.IntN(1+r.IntN(80)), 1+r.IntN(4)
		err := inprocess.Run(t.Context(), hosts, collective.Config{Config: config}, func(ctx context.Context, world *collective.Comm) error {
			c := (*comm.Comm)(world)
			owned, ghosts := slices.Clone(m.owned[c.Rank()]), slices.Clone(m.ghosts[c.Rank()])
			p, err := halo.New(ctx, c, owned, ghosts)
			if err != nil {
				return err
			}
			clear(owned)
			clear(ghosts)
			if err := compare(ctx, p, m, c.Rank(), bytes, func(i uint64) uint8 { return uint8(i) }, coll.NewOp(mix, false), mix); err != nil {
				return err
			}
			return compare(ctx, p, m, c.Rank(), floats, func(i uint64) float64 { return 1 / float64(i+1) }, coll.Sum, add)
		})
		if err != nil {
			t.Fatalf("seed %d, hosts %s: %.2000v", seed, string(hosts), err)
		}
	}
}

// These fill several buckets of the directory, and more than a lane.
func TestLongLists(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	m := mesh{make([][]int64, 3), make([][]int64, 3)}
	for _, id := range r.Perm(30_000) {
		m.owned[id%3] = append(m.owned[id%3], int64(id)<<12)
		m.ghosts[id%2] = append(m.ghosts[id%2], r.Int64N(30_000)<<12)
	}
	commtest.RunHosts(t, "AAB", func(ctx context.Context, c *comm.Comm) error {
		p := must(halo.New(ctx, c, m.owned[c.Rank()], m.ghosts[c.Rank()]))
		return compare(ctx, p, m, c.Rank(), 2, func(i uint64) uint64 { return i }, coll.Max, func(a, b uint64) uint64 { return max(a, b) })
	})
}
