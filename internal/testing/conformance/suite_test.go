package conformance

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

var (
	layouts = []string{"A", "AA", "AAA", "AAAAA", "AAAAAAAA", "AABB", "ABAB", "ABBB", "ABC", "AAABBCDE", "ABCDEF", "ABCABCACC"}
	crowd   = strings.Repeat("A", 19)
)

// oneIn runs a sample of the suite.
func oneIn(n int, seed uint64) func(context.Context, *comm.Comm) error {
	return func(ctx context.Context, c *comm.Comm) error {
		return Run(ctx, c, Sample(Suite(c.Size()), n, seed)...)
	}
}

func TestEveryLayout(t *testing.T) {
	for i, layout := range layouts {
		t.Run(layout, func(t *testing.T) {
			Job{Layout: layout}.Test(t, oneIn(jobtest.Thinning(), uint64(i)))
			Job{Layout: layout, Timed: true}.Test(t, oneIn(4*jobtest.Thinning(), ^uint64(i)))
		})
	}
}

// The collectives know nothing of what the levels stand for, so racks of two hosts make a third.
func TestAThirdLevel(t *testing.T) {
	for i, layout := range []string{"AABBCCDD", "ABCDABCD", "ABBCCCDE", "AB", "ABCCBAACC"} {
		withRacks := func(config *collective.Config) {
			config.Above = []func(collective.HostID) int{func(id collective.HostID) int { return int(layout[id.Host]-'A') / 2 }}
		}
		job := Job{Layout: layout, Forced: "two-level", Options: []inprocess.Option{withRacks}}
		job.Test(t, oneIn(len(layout)/2*jobtest.Thinning(), uint64(i)))
		job.Test(t, onDerived(oneIn(10*jobtest.Thinning(), uint64(i))))
	}
}

func TestEveryForcedAlgorithm(t *testing.T) {
	forced := append([]string{"two-level,ring", "two-level,pipeline,sliced", "messages,ring", "two-level,recursive-halving,binomial", "two-level,pairwise"}, choose.Names...)
	for i, name := range forced {
		t.Run(name, func(t *testing.T) {
			for j, layout := range []string{"AA", "AAA", "AAAAA", "AAAAAAAA", "AABB", "ABAB", "ABBB", "ABC", "ABCDEFG", "ABCBACC"} {
				Job{Layout: layout, Forced: name, Chunked: (i+j)%2 == 0}.Test(t, oneIn(3*len(layout)*jobtest.Thinning(), uint64(100*i+j)))
			}
		})
	}
}

func TestManyRanks(t *testing.T) {
	for i, job := range []Job{{Layout: crowd}, {Layout: crowd, Forced: "messages"}, {Layout: "B" + crowd + "C"}} {
		job.Test(t, oneIn(10*jobtest.Thinning(), uint64(i)))
	}
}

// Among so many, bundles take binomial trees and a ReduceScatter halves at any size.
func TestManyHosts(t *testing.T) {
	const hosts = "ABCDEFGHIJKLMNOPQR"
	for i, layout := range []string{hosts, hosts + "CA", hosts + hosts + "B"} {
		Job{Layout: layout}.Test(t, oneIn(len(layout)/2*jobtest.Thinning(), uint64(i)))
	}
}

// Rails and carriers deal the ranks out in ways that depend on the hosts' sizes and on the root.
func TestHostsShareTheCarrying(t *testing.T) {
	for _, layout := range []string{"AAAABBBB", "AABBBCC", "ABABABABAAB", "ABCCBACC"} {
		for _, forced := range []string{"", "two-level"} {
			var trials []Trial
			for _, kind := range []Kind{Bcast, Reduce, Allreduce, ReduceScatter, Allgather, Allgatherv, Alltoall} {
				for _, operand := range orders(kind) {
					for _, count := range []int{3, 13, 2*largePrime + 1} {
						n := len(trials)
						trials = append(trials, Trial{
							Kind: kind, Operand: operand, Count: count, Seed: uint64(n), Root: n % len(layout), InPlace: []Ranks{None, All, Even, Odd}[n%4],
						})
					}
				}
			}
			Job{Layout: layout, Forced: forced}.Test(t, func(ctx context.Context, c *comm.Comm) error {
				return Run(ctx, c, Sample(trials, jobtest.Thinning(), uint64(len(layout+forced)))...)
			})
		}
	}
}

// Where each rank has a CPU, posts go up trees of several levels.
func TestTreesOnInventedHosts(t *testing.T) {
	for i, host := range []struct {
		ranks  int
		forced string
		cache  func(rank int) int
	}{
		{19, "", func(rank int) int { return rank / 4 }},
		{11, "leader", func(rank int) int { return rank % 3 }},
		{67, "leader", func(rank int) int { return rank / 20 }},
	} {
		bound := func(config *collective.Config) {
			config.Crowded, config.Caches = false, nil
			for rank := range host.ranks {
				config.Caches = append(config.Caches, host.cache(rank))
			}
		}
		job := Job{Layout: strings.Repeat("A", host.ranks), Forced: host.forced, Options: []inprocess.Option{bound}}
		job.Test(t, oneIn(host.ranks/4*jobtest.Thinning(), uint64(i)))
	}
}

func TestDefaultSizes(t *testing.T) {
	for i, layout := range []string{"AAA", "AABB"} {
		Job{Layout: layout, Sizes: engine.DefaultSizes}.Test(t, oneIn(2*jobtest.Thinning(), uint64(i)))
	}
}

// onDerived checks the ranks in reverse, and then the two halves of that at once.
func onDerived(check func(context.Context, *comm.Comm) error) func(context.Context, *comm.Comm) error {
	return func(ctx context.Context, world *comm.Comm) error {
		reversed, err := world.Split(ctx, 0, -world.Rank())
		if err != nil {
			return err
		}
		if reversed.Rank() != world.Size()-1-world.Rank() {
			return errors.New("the split did not reverse the ranks")
		}
		half, err := reversed.Split(ctx, reversed.Rank()%2, 0)
		if err != nil {
			return err
		}
		for _, c := range []*comm.Comm{reversed, half} {
			if err := errors.Join(check(ctx, c), c.Close()); err != nil {
				return err
			}
		}
		return nil
	}
}

func TestDerivedCommunicators(t *testing.T) {
	for i, layout := range []string{"AAAAA", "AABB", "ABAB", "ABBB", "ABC", "AAABBB"} {
		Job{Layout: layout}.Test(t, onDerived(oneIn(5*jobtest.Thinning(), uint64(i))))
	}
}

func TestSuiteSeesAWrongResult(t *testing.T) {
	for _, kind := range slices.Concat(SliceKinds, ValueKinds) {
		if kind == Barrier || kind == Ibarrier {
			continue
		}
		err := Job{Layout: "AA"}.Run(func(ctx context.Context, c *comm.Comm) error {
			// The ranks' models differ, though their calls agree.
			trial := Trial{Kind: kind, Operand: AnyOrder, Count: 9, Seed: 2}
			if c.Rank() == 1 {
				trial.Operand = builtIn("Sum", AnyOrder.(*operand[int64]).op, func(x uint64) int64 { return int64(^x) }, add)
			}
			return Run(ctx, c, trial)
		})
		if err == nil || !strings.Contains(err.Error(), ", want ") {
			t.Errorf("%v: got %v, want a wrong element reported", kind, err)
		}
	}
}
