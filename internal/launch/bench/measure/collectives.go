package measure

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/hierarchy"
)

var collectives = []*Operation{
	{Name: "barrier", dataless: true, check: func(*trial) error { return nil }, call: func(t *trial) error {
		return coll.Barrier(t.ctx, t.world)
	}},
	{Name: "bcast", RunsAhead: true, check: checkBcast, call: func(t *trial) error {
		return coll.Bcast(t.ctx, t.world, t.src, t.root)
	}},
	{Name: "reduce", RunsAhead: true, sums: true, check: atRoot(checkAllreduce), call: func(t *trial) error {
		return coll.Reduce(t.ctx, t.world, t.dstFloats, t.srcFloats, coll.Sum, t.root)
	}},
	{Name: "allreduce", sums: true, check: checkAllreduce, call: func(t *trial) error {
		return coll.Allreduce(t.ctx, t.world, t.dstFloats, t.srcFloats, coll.Sum)
	}},
	{Name: "iallreduce", sums: true, prepare: iallreduceUnderDeadline, check: checkAllreduce},
	{Name: "inplace", sums: true, prepare: sumIntoSource, check: checkAllreduce, call: func(t *trial) error {
		return coll.Allreduce(t.ctx, t.world, t.srcFloats, t.srcFloats, coll.Sum)
	}},
	{Name: "scan", RunsAhead: true, sums: true, check: checkScan, call: func(t *trial) error {
		return coll.Scan(t.ctx, t.world, t.dstFloats, t.srcFloats, coll.Sum)
	}},
	{Name: "exscan", RunsAhead: true, sums: true, check: checkExscan, call: func(t *trial) error {
		return coll.Exscan(t.ctx, t.world, t.dstFloats, t.srcFloats, coll.Sum)
	}},
	{Name: "reducescatter", sums: true, wideSrc: true, check: checkReduceScatter, call: func(t *trial) error {
		return coll.ReduceScatter(t.ctx, t.world, t.dstFloats, t.srcFloats, coll.Sum)
	}},
	{Name: "gather", RunsAhead: true, wideDst: true, check: atRoot(checkAllgather), call: func(t *trial) error {
		return coll.Gather(t.ctx, t.world, t.dst, t.src, t.root)
	}},
	{Name: "allgather", wideDst: true, check: checkAllgather, call: func(t *trial) error {
		return coll.Allgather(t.ctx, t.world, t.dst, t.src)
	}},
	{Name: "scatter", RunsAhead: true, wideSrc: true, check: checkScatter, call: func(t *trial) error {
		return coll.Scatter(t.ctx, t.world, t.dst, t.src, t.root)
	}},
	{Name: "alltoall", wideSrc: true, wideDst: true, check: checkAlltoall, call: func(t *trial) error {
		return coll.Alltoall(t.ctx, t.world, t.dst, t.src)
	}},
	{Name: "gatherv", RunsAhead: true, wideDst: true, check: atRoot(checkAllgather), call: func(t *trial) error {
		return coll.Gatherv(t.ctx, t.world, t.dstBlocks, t.src, t.root)
	}},
	{Name: "allgatherv", wideDst: true, check: checkAllgather, call: func(t *trial) error {
		return coll.Allgatherv(t.ctx, t.world, t.dstBlocks, t.src)
	}},
	{Name: "scatterv", RunsAhead: true, wideSrc: true, check: checkScatter, call: func(t *trial) error {
		return coll.Scatterv(t.ctx, t.world, t.dst, t.srcBlocks, t.root)
	}},
	{Name: "alltoallv", wideSrc: true, wideDst: true, check: checkAlltoall, call: func(t *trial) error {
		return coll.Alltoallv(t.ctx, t.world, t.dstBlocks, t.srcBlocks)
	}},
	{Name: "split", dataless: true, check: checkSplit, call: split},
	{Name: "twolevel", sums: true, check: checkAllreduce, call: func(t *trial) error {
		return hierarchy.Allreduce(t.ctx, t.world, t.dstFloats, t.srcFloats, coll.Sum)
	}},
	{Name: "twolevelbcast", RunsAhead: true, check: checkBcast, call: func(t *trial) error {
		return hierarchy.Bcast(t.ctx, t.world, t.src, t.root)
	}},
}

// iallreduceUnderDeadline times the harder case: a wait that must be able to end early.
func iallreduceUnderDeadline(t *trial) error {
	ctx, cancel := context.WithDeadline(t.ctx, time.Now().AddDate(1, 0, 0))
	t.call = func(t *trial) error {
		_, err := coll.Iallreduce(t.world, t.dstFloats, t.srcFloats, coll.Sum).Wait(ctx)
		return err
	}
	t.finish = func() error {
		cancel()
		return nil
	}
	return nil
}

// sumIntoSource points the check at where the result is.
func sumIntoSource(t *trial) error {
	t.dstFloats = t.srcFloats
	return nil
}

// split reverses the ranks, so that a mere duplicate would fail the check.
func split(t *trial) error {
	part, err := t.world.Split(t.ctx, 0, t.size-1-t.self)
	if err != nil {
		return err
	}
	t.partRank, t.partSize = part.Rank(), part.Size()
	return errors.Join(coll.Barrier(t.ctx, part), part.Close())
}

func checkSplit(t *trial) error {
	if want := t.size - 1 - t.self; t.partRank != want || t.partSize != t.size {
		return fmt.Errorf("wrong result: rank %d of %d, not %d of %d", t.partRank, t.partSize, want, t.size)
	}
	return nil
}

func checkBcast(t *trial) error         { return t.checkCopy(t.src, t.root, 0) }
func checkScatter(t *trial) error       { return t.checkCopy(t.dst, t.root, t.self) }
func checkAllgather(t *trial) error     { return t.checkGathered(0) }
func checkAlltoall(t *trial) error      { return t.checkGathered(t.self) }
func checkAllreduce(t *trial) error     { return t.checkSum(t.size, 0) }
func checkReduceScatter(t *trial) error { return t.checkSum(t.size, t.self) }
func checkScan(t *trial) error          { return t.checkSum(t.self+1, 0) }

// Rank 0's dst is left alone, and so still holds the sum of no ranks: zero.
func checkExscan(t *trial) error { return t.checkSum(t.self, 0) }

func atRoot(check func(*trial) error) func(*trial) error {
	return func(t *trial) error {
		if t.self != t.root {
			return nil
		}
		return check(t)
	}
}
