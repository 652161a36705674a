package costs

import (
	"context"
	"slices"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/hierarchy"
)

// A row is a call, and the most that it may cost.
type row struct {
	name  string
	n     int
	limit func(a machine, n int) cost
}

// rows are the model in the docs.
var rows = []row{
	{name: "Barrier", limit: machine.barrier},
	{name: "Bcast", n: 8, limit: machine.binomialBcast},
	{name: "Bcast", n: segment, limit: machine.binomialBcast},
	{name: "Reduce", n: 8, limit: machine.binomialReduce},
	{name: "Reduce", n: segment, limit: machine.rabenseifner},
	{name: "Allreduce", n: 8, limit: machine.doubling},
	{name: "Allreduce", n: segment, limit: machine.rabenseifner},
	{name: "Scan", n: 8, limit: machine.doublingScan},
	{name: "Scan", n: 256 * kib, limit: machine.treeScan},
	{name: "Scan with SumInOrder", n: 8, limit: machine.chain},
	{name: "Exscan", n: 8, limit: machine.doublingScan},
	{name: "Exscan", n: 256 * kib, limit: machine.treeExscan},
	{name: "ReduceScatter", n: 8, limit: machine.halving},
	{name: "ReduceScatter", n: 5 * kib, limit: machine.reduceScatter},
	{name: "Gather", n: 8, limit: machine.relayed},
	{name: "Gather", n: 5 * kib, limit: machine.linearGather},
	{name: "Scatter", n: 8, limit: machine.relayed},
	{name: "Scatter", n: 5 * kib, limit: machine.linearScatter},
	{name: "Allgather", n: 8, limit: machine.doublingAllgather},
	{name: "Allgather", n: 17 * kib, limit: machine.dissemination},
	{name: "Alltoall", n: 8, limit: machine.bruck},
	{name: "Alltoall", n: 5 * kib, limit: machine.alltoall},
	{name: "Gatherv", n: 8, limit: machine.relayed},
	{name: "Scatterv", n: 8, limit: machine.relayed},
	{name: "Allgatherv", n: 8, limit: machine.relayedAllgather},
	{name: "Allgatherv", n: 33 * kib, limit: machine.longAllgatherv},
	{name: "Alltoallv", n: 8, limit: machine.bruck},
}

// composed are the calls that are made of those above. A text of 7 bytes takes 8.
var composed = []row{
	{name: "hierarchy.Bcast", n: 8, limit: machine.binomialBcast},
	{name: "hierarchy.Allreduce", n: 8, limit: machine.doubling},
	{name: "BcastValue", n: 8, limit: func(a machine, n int) cost { return a.binomialBcast(2 * n) }}, // the length goes first
	{name: "ReduceValue", n: 8, limit: machine.binomialReduce},
	{name: "AllreduceValue", n: 8, limit: machine.doubling},
	{name: "ScanValue", n: 8, limit: machine.doublingScan},
	{name: "ExscanValue", n: 8, limit: machine.doublingScan},
	{name: "GatherValue", n: 8, limit: machine.relayed},
	{name: "ScatterValue", n: 8, limit: machine.relayed},
	{name: "AllgatherValue", n: 8, limit: machine.relayedAllgather},
	{name: "AlltoallValue", n: 8, limit: machine.bruck},
	{name: "Iallreduce", n: 8, limit: machine.doubling},
	{name: "ReduceScatterv", n: 8, limit: func(a machine, n int) cost { return a.doubling(a.p() * n) }},
	{name: "Exchange", n: 8, limit: machine.ringExchange},
	{name: "Split", limit: func(a machine, _ int) cost {
		c := a.doublingAllgather(24 + 1) // the bids, and then the verdicts
		c.rounds *= 2
		return c
	}},
}

func errorOf[T any](_ T, err error) error { return err }

// run makes the row's call, in place where it can be.
func (r row) run(ctx context.Context, c *comm.Comm) error {
	const root, text = 3, "7 bytes"
	count := r.n / 8
	one, texts := make([]float64, count), slices.Repeat([]string{text}, c.Size())
	all := func() []float64 { return make([]float64, c.Size()*count) }
	parts := func() [][]float64 { return slices.Collect(slices.Chunk(all(), count)) }
	return map[string]func() error{
		"Barrier":              func() error { return coll.Barrier(ctx, c) },
		"Bcast":                func() error { return coll.Bcast(ctx, c, one, root) },
		"Reduce":               func() error { return coll.Reduce(ctx, c, one, one, coll.Sum, root) },
		"Allreduce":            func() error { return coll.Allreduce(ctx, c, one, one, coll.Sum) },
		"Scan":                 func() error { return coll.Scan(ctx, c, one, one, coll.Sum) },
		"Scan with SumInOrder": func() error { return coll.Scan(ctx, c, one, one, coll.SumInOrder) },
		"Exscan":               func() error { return coll.Exscan(ctx, c, one, one, coll.Sum) },
		"ReduceScatter":        func() error { return coll.ReduceScatter(ctx, c, one, all(), coll.Sum) },
		"Gather":               func() error { return coll.Gather(ctx, c, all(), one, root) },
		"Scatter":              func() error { return coll.Scatter(ctx, c, one, all(), root) },
		"Allgather":            func() error { return coll.Allgather(ctx, c, all(), one) },
		"Alltoall":             func() error { return coll.Alltoall(ctx, c, all(), all()) },
		"Gatherv":              func() error { return coll.Gatherv(ctx, c, parts(), one, root) },
		"Scatterv":             func() error { return coll.Scatterv(ctx, c, one, parts(), root) },
		"Allgatherv":           func() error { return coll.Allgatherv(ctx, c, parts(), one) },
		"Alltoallv":            func() error { return coll.Alltoallv(ctx, c, parts(), parts()) },
		"hierarchy.Bcast":      func() error { return hierarchy.Bcast(ctx, c, one, root) },
		"hierarchy.Allreduce":  func() error { return hierarchy.Allreduce(ctx, c, one, one, coll.Sum) },
		"BcastValue":           func() error { return errorOf(coll.BcastValue(ctx, c, text, root)) },
		"ReduceValue":          func() error { return errorOf(coll.ReduceValue(ctx, c, 1.0, coll.Sum, root)) },
		"AllreduceValue":       func() error { return errorOf(coll.AllreduceValue(ctx, c, 1.0, coll.Sum)) },
		"ScanValue":            func() error { return errorOf(coll.ScanValue(ctx, c, 1.0, coll.Sum)) },
		"ExscanValue":          func() error { return errorOf(coll.ExscanValue(ctx, c, 1.0, coll.Sum)) },
		"GatherValue":          func() error { return errorOf(coll.GatherValue(ctx, c, text, root)) },
		"ScatterValue":         func() error { return errorOf(coll.ScatterValue(ctx, c, texts, root)) },
		"AllgatherValue":       func() error { return errorOf(coll.AllgatherValue(ctx, c, text)) },
		"AlltoallValue":        func() error { return errorOf(coll.AlltoallValue(ctx, c, texts)) },
		"Iallreduce":           func() error { return comm.WaitAll(ctx, coll.Iallreduce(c, one, one, coll.Sum)) },
		"ReduceScatterv":       func() error { return coll.ReduceScatterv(ctx, c, one, parts(), coll.Sum) },
		"Exchange": func() error {
			return errorOf(coll.Exchange(ctx, c, map[int][]float64{(c.Rank() + c.Size() - 1) % c.Size(): one}))
		},
		"Split": func() error { return errorOf(c.Split(ctx, 0, 0)) },
	}[r.name]()
}
