package algo_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/algo"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
)

// around checks collectives within one element of each size.
func around(t *testing.T, job conformance.Job, sizes []int, kinds ...engine.Kind) {
	slices.Sort(sizes)
	var trials []conformance.Trial
	sets := []conformance.Ranks{conformance.None, conformance.All, conformance.Even}
	for _, size := range slices.Compact(sizes) {
		for _, kind := range kinds {
			for _, count := range []int{size/8 - 1, size / 8, size/8 + 1} {
				n := len(trials)
				trials = append(trials, conformance.Trial{
					Kind: kind, Operand: conformance.AnyOrder, Count: count, Seed: uint64(n),
					Root: n % len(job.Layout), InPlace: sets[n/4%3], Alloc: sets[n/5%3],
				})
			}
		}
	}
	job.Test(t, func(ctx context.Context, c *comm.Comm) error {
		return conformance.Run(ctx, c, conformance.Sample(trials, conformance.Thinning(), 0)...)
	})
}

func TestSizesAroundEachThreshold(t *testing.T) {
	for _, layout := range []string{"AA", "AAAAA", "ABC", "AABC"} {
		job := conformance.Job{Layout: layout, Sizes: engine.DefaultSizes}
		sizes := append(algo.Thresholds(len(layout)), algo.Thresholds(3)...) // a two-level call counts hosts
		around(t, job, slices.Clone(sizes), engine.Bcast, engine.Allreduce)
		// Only those two have thresholds beyond a post.
		sizes = slices.DeleteFunc(sizes, func(size int) bool { return size > job.Sizes.StageSlot })
		around(t, job, sizes, engine.Reduce, engine.Scan, engine.Exscan, engine.Allgather, engine.Allgatherv, engine.Alltoall)
	}
}

func TestSizesAroundEachPiece(t *testing.T) {
	for _, job := range []conformance.Job{
		{Layout: "AAA"}, {Layout: "AAA", Forced: "sliced"}, {Layout: "AAA", Forced: "ring,pairwise"},
		{Layout: "AAA", Forced: "pipeline", Chunked: true}, {Layout: "AABB"}, {Layout: "ABC"},
	} {
		around(t, job, algo.Boundaries(len(job.Layout), conformance.SmallSizes), conformance.SliceKinds...)
	}
}

func TestParseForced(t *testing.T) {
	parse := func(list string) uint16 {
		forced, err := algo.ParseForced(list)
		if err != nil {
			t.Errorf("%q: %v", list, err)
		}
		return forced
	}
	if got, want := parse(" Ring,\tTWO-LEVEL ,\r\n"), parse("ring")|parse("two-level"); got != want || parse("") != 0 {
		t.Errorf("got %#x and %#x, want %#x and 0", got, parse(""), want)
	}
	if _, err := algo.ParseForced("ring,rung"); err == nil || !strings.Contains(err.Error(), `"rung"; choose from direct`) {
		t.Errorf("got %v, want the bad name and the choices", err)
	}
}
