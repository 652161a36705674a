package conformance

import (
	"context"
	"slices"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/board"
	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// around checks collectives within one element of each size.
func around(t *testing.T, job Job, sizes []int, kinds ...Kind) {
	slices.Sort(sizes)
	var trials []Trial
	sets := []Ranks{None, All, Even}
	for _, size := range slices.Compact(sizes) {
		for _, kind := range kinds {
			for _, count := range []int{size/8 - 1, size / 8, size/8 + 1} {
				n := len(trials)
				trials = append(trials, Trial{
					Kind: kind, Operand: AnyOrder, Count: count, Seed: uint64(n),
					Root: n % len(job.Layout), InPlace: sets[n/4%3], Alloc: sets[n/5%3],
				})
			}
		}
	}
	job.Test(t, func(ctx context.Context, c *comm.Comm) error {
		return Run(ctx, c, Sample(trials, jobtest.Thinning(), 0)...)
	})
}

func TestSizesAroundEachThreshold(t *testing.T) {
	for _, layout := range []string{"AA", "AAAAA", "ABC", "AABC"} {
		job := Job{Layout: layout, Sizes: engine.DefaultSizes}
		sizes := append(thresholds(len(layout)), thresholds(3)...) // a two-level call counts hosts
		around(t, job, slices.Clone(sizes), Bcast, Allreduce)
		// Only those two have thresholds beyond a post.
		sizes = slices.DeleteFunc(sizes, func(size int) bool { return size > job.Sizes.StageSlot })
		around(t, job, sizes, Reduce, Scan, Exscan, Allgather, Allgatherv, Alltoall, Gatherv, Scatterv, Alltoallv)
	}
}

func TestSizesAroundEachPiece(t *testing.T) {
	for _, job := range []Job{
		{Layout: "AAA"}, {Layout: "AAA", Forced: "sliced"}, {Layout: "AAA", Forced: "ring,pairwise"},
		{Layout: "AAA", Forced: "pipeline", Chunked: true}, {Layout: "AABB"}, {Layout: "ABC"},
		{Layout: "ABCDE", Forced: "recursive-halving,tree,binomial"},
	} {
		around(t, job, boundaries(len(job.Layout), SmallSizes), SliceKinds...)
	}
}

// thresholds lists the sizes of a rank's block, in bytes, at which that many
// ranks change algorithm.
func thresholds(ranks int) []int {
	return []int{
		choose.PartOnBoard, choose.SmallestShare, choose.DirectReads / (ranks - 1), choose.LendFrom,
		choose.ChainScanFrom, choose.RingFrom, ranks * choose.RingFrom, ranks * choose.PipelineFrom,
	}
}

// boundaries lists those at which an algorithm needs another piece.
func boundaries(ranks int, sizes engine.Sizes) []int {
	shape := choose.Shape{Ranks: ranks, Room: sizes.StageSlot}
	room, segment := shape.Room, shape.Segment()
	return []int{
		board.Inline / ranks, board.Inline, room / ranks, room/(ranks-1) - choose.PartEntry, room, segment / ranks, 2 * segment / ranks, segment, ranks * segment,
		sizes.EagerLocal, sizes.EagerRemote, sizes.Chunk, sizes.Piece, shape.RelayLimit(), shape.AllgatherLimit(), shape.Workspace(),
		board.ChannelUpTo(room) / ranks, board.ChannelUpTo(room),
	}
}
