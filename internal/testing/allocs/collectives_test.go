package allocs

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/half"
	"github.com/shmcomm/shmcomm/hierarchy"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

type namedCall struct {
	name string
	call func() error
}

// inFlight names the call that is four collectives for each rank.
const inFlight = "Iallreduces in flight"

// reusing lists calls that must not allocate, with count elements in a block.
func reusing(ctx context.Context, c *comm.Comm, count int, buffer func(n int) []float64) []namedCall {
	one, other := buffer(count), buffer(count)
	all, more := buffer(c.Size()*count), buffer(c.Size()*count)
	parts, moreParts := slices.Collect(slices.Chunk(all, count)), slices.Collect(slices.Chunk(more, count))
	locs, own := make([]coll.Loc[float64], count), coll.NewOp(func(a, b float64) float64 { return a + b }, false)
	halves, float16s := make([]half.BFloat16, count), make([]half.Float16, c.Size()*count)
	requests := make([]comm.Request, c.Size()*4)
	calls := []namedCall{
		{"Bcast", func() error { return coll.Bcast(ctx, c, one, 1) }},
		{"Reduce", func() error { return coll.Reduce(ctx, c, one, other, coll.Max, 1) }},
		{"Allreduce", func() error { return coll.Allreduce(ctx, c, one, other, coll.Sum) }},
		{"Allreduce in order", func() error { return coll.Allreduce(ctx, c, one, one, coll.SumInOrder) }},
		{"Allreduce with NewOp", func() error { return coll.Allreduce(ctx, c, one, one, own) }},
		{"Allreduce with MinLoc", func() error { return coll.Allreduce(ctx, c, locs, locs, coll.MinLoc) }},
		{"Allreduce of halves", func() error { return coll.Allreduce(ctx, c, halves, halves, coll.Sum) }},
		{"Allreduce of float16s", func() error { return coll.Allreduce(ctx, c, float16s, float16s, coll.Sum) }},
		{"ReduceScatter of float16s", func() error { return coll.ReduceScatter(ctx, c, float16s[:count], float16s, coll.Sum) }},
		{"Scan of halves in order", func() error { return coll.Scan(ctx, c, halves, halves, coll.SumInOrder) }},
		{"Scan", func() error { return coll.Scan(ctx, c, one, other, coll.Min) }},
		{"Exscan", func() error { return coll.Exscan(ctx, c, one, one, coll.Prod) }},
		{"ReduceScatter", func() error { return coll.ReduceScatter(ctx, c, one, all, coll.Sum) }},
		{"Gather", func() error { return coll.Gather(ctx, c, all, one, 1) }},
		{"Allgather", func() error { return coll.Allgather(ctx, c, all, one) }},
		{"Scatter", func() error { return coll.Scatter(ctx, c, one, all, 1) }},
		{"Alltoall", func() error { return coll.Alltoall(ctx, c, all, more) }},
		{"Alltoall in place", func() error { return coll.Alltoall(ctx, c, all, all) }},
		{"Gatherv", func() error { return coll.Gatherv(ctx, c, parts, one, 1) }},
		{"Allgatherv", func() error { return coll.Allgatherv(ctx, c, parts, one) }},
		{"Scatterv", func() error { return coll.Scatterv(ctx, c, one, parts, 1) }},
		{"Alltoallv", func() error { return coll.Alltoallv(ctx, c, parts, moreParts) }},
		{"ReduceScatterv", func() error { return coll.ReduceScatterv(ctx, c, one, parts, coll.Sum) }},
		{"hierarchy.Allreduce", func() error { return hierarchy.Allreduce(ctx, c, one, other, coll.Sum) }},
		{"hierarchy.Bcast", func() error { return hierarchy.Bcast(ctx, c, one, 1) }},
		{"Ibcast", func() error { return errorOf(coll.Ibcast(c, one, 1).Wait(ctx)) }},
		{"Ireduce", func() error { return errorOf(coll.Ireduce(c, one, other, coll.Max, 1).Wait(ctx)) }},
		{"Iallreduce", func() error { return errorOf(coll.Iallreduce(c, one, other, coll.Sum).Wait(ctx)) }},
		{"Iallreduce of halves", func() error { return errorOf(coll.Iallreduce(c, halves, halves, coll.Sum).Wait(ctx)) }},
		{"IreduceScatter", func() error { return errorOf(coll.IreduceScatter(c, one, all, coll.Sum).Wait(ctx)) }},
		{"Iallgather", func() error { return errorOf(coll.Iallgather(c, all, one).Wait(ctx)) }},
		{"Ialltoall", func() error { return errorOf(coll.Ialltoall(c, all, more).Wait(ctx)) }},
		{"Ialltoall in place", func() error { return errorOf(coll.Ialltoall(c, all, all).Wait(ctx)) }},
		{inFlight, func() error {
			for i := range requests {
				bucket := all[len(all)*i/len(requests) : len(all)*(i+1)/len(requests)]
				requests[i] = coll.Iallreduce(c, bucket, bucket, coll.Sum)
			}
			return comm.WaitAll(ctx, requests...)
		}},
	}
	if count > 1 {
		return calls
	}
	return append(calls, []namedCall{
		{"Barrier", func() error { return coll.Barrier(ctx, c) }},
		{"Ibarrier", func() error { return errorOf(coll.Ibarrier(c).Wait(ctx)) }},
		{"BcastValue", func() error { return errorOf(coll.BcastValue(ctx, c, 1.5, 1)) }},
		{"ReduceValue", func() error { return errorOf(coll.ReduceValue(ctx, c, 1000, coll.Max, 1)) }},
		{"AllreduceValue", func() error { return errorOf(coll.AllreduceValue(ctx, c, 1.5, coll.Sum)) }},
		{"AllreduceValue with MaxLoc", func() error { return errorOf(coll.AllreduceValue(ctx, c, locs[0], coll.MaxLoc)) }},
		{"ScanValue", func() error { return errorOf(coll.ScanValue(ctx, c, 1.5, own)) }},
		{"ExscanValue", func() error { return errorOf(coll.ExscanValue(ctx, c, 1000, coll.BXor)) }},
		{"ScatterValue", func() error { return errorOf(coll.ScatterValue(ctx, c, all, 1)) }},
	}...)
}

// allocations counts those of all ranks together in a number of calls. Barriers
// keep the ranks in step, so that queues need not grow.
func allocations(ctx context.Context, c *comm.Comm, calls int, call func() error) (int, error) {
	var before, after runtime.MemStats
	if c.Rank() == 0 {
		runtime.ReadMemStats(&before)
	}
	err := coll.Barrier(ctx, c)
	for i := 0; err == nil && i < calls; i++ {
		if err = call(); err == nil {
			err = coll.Barrier(ctx, c)
		}
	}
	if c.Rank() == 0 {
		runtime.ReadMemStats(&after)
	}
	if err != nil {
		return 0, err
	}
	return coll.BcastValue(ctx, c, int(after.Mallocs-before.Mallocs), 0)
}

func TestCallsDoNotAllocate(t *testing.T) {
	if jobtest.Race {
		t.Skip("the race detector allocates")
	}
	t.Setenv("SHMCOMM_ENCRYPT", "off") // crypto/tls allocates
	// Queues and the runtime's own pools grow now and then, so a call must have
	// one batch with no allocation at all. A batch must also fit between the
	// checks for silent links and for deadlocks, which allocate.
	const batches, shortBatch = 100, 8
	jobs := []struct{ Layout, Forced, SingleCopy string }{
		{"AAA", "", "on"}, {"AAB", "", "on"}, {"AABBB", "", "on"}, {"ABCDE", "", "on"},
		{"AAA", "leader", "off"}, {"AAA", "messages", "on"}, {"AAA", "ring,pipeline", "on"},
	}
	for _, job := range jobs[:jobtest.Rounds(2, len(jobs))] {
		t.Setenv("SHMCOMM_ALGORITHM", job.Forced)
		t.Setenv("SHMCOMM_SINGLE_COPY", job.SingleCopy)
		commtest.RunHosts(t, job.Layout, func(ctx context.Context, c *comm.Comm) error {
			heap := func(n int) []float64 { return make([]float64, n) }
			shared := func(n int) []float64 {
				buf, err := comm.Alloc[float64](c, n)
				if err != nil {
					t.Error(err)
				}
				return buf
			}
			for size, calls := range [][]namedCall{reusing(ctx, c, 1, heap), reusing(ctx, c, 2200, heap), reusing(ctx, c, 2200, shared)} {
				for _, named := range calls {
					batch := jobtest.Rounds(shortBatch, 50)
					if named.name == inFlight {
						batch = shortBatch
					}
					n, err := allocations(ctx, c, batch, named.call)
					for i := 1; err == nil && n > 0 && i < batches; i++ {
						n, err = allocations(ctx, c, batch, named.call)
					}
					if err != nil {
						return fmt.Errorf("%s: %w", named.name, err)
					}
					if n > 0 && c.Rank() == 0 {
						t.Errorf("on %s, forcing %q: %d calls of %s on %s buffers allocated %d times",
							job.Layout, job.Forced, batch, named.name, []string{"small", "large", "shared"}[size], n)
					}
				}
			}
			return nil
		})
	}
}

func errorOf[T any](_ T, err error) error { return err }
