package coll

import "github.com/shmcomm/shmcomm/internal/collective"

type kind = collective.Kind

var declare = collective.DeclareBrief

var (
	bcastValueKind     = declare(kind{Name: "coll.BcastValue", Rooted: true})
	reduceValueKind    = declare(kind{Name: "coll.ReduceValue", Rooted: true, Reduces: true})
	allreduceValueKind = declare(kind{Name: "coll.AllreduceValue", Reduces: true})
	scanValueKind      = declare(kind{Name: "coll.ScanValue", Reduces: true})
	exscanValueKind    = declare(kind{Name: "coll.ExscanValue", Reduces: true})
	gatherValueKind    = declare(kind{Name: "coll.GatherValue", Rooted: true})
	allgatherValueKind = declare(kind{Name: "coll.AllgatherValue"})
	scatterValueKind   = declare(kind{Name: "coll.ScatterValue", Rooted: true})
	alltoallValueKind  = declare(kind{Name: "coll.AlltoallValue"})

	barrierKind       = declare(kind{Name: "coll.Barrier"})
	bcastKind         = declare(kind{Name: "coll.Bcast", Rooted: true, ForValues: bcastValueKind.Name})
	reduceKind        = declare(kind{Name: "coll.Reduce", Rooted: true, Reduces: true, ForValues: reduceValueKind.Name})
	allreduceKind     = declare(kind{Name: "coll.Allreduce", Reduces: true, ForValues: allreduceValueKind.Name})
	scanKind          = declare(kind{Name: "coll.Scan", Reduces: true, ForValues: scanValueKind.Name})
	exscanKind        = declare(kind{Name: "coll.Exscan", Reduces: true, ForValues: exscanValueKind.Name})
	reduceScatterKind = declare(kind{Name: "coll.ReduceScatter", Reduces: true, ForValues: reduceValueKind.Name})
	gatherKind        = declare(kind{Name: "coll.Gather", Rooted: true, ForValues: gatherValueKind.Name})
	allgatherKind     = declare(kind{Name: "coll.Allgather", ForValues: allgatherValueKind.Name})
	scatterKind       = declare(kind{Name: "coll.Scatter", Rooted: true, ForValues: scatterValueKind.Name})
	alltoallKind      = declare(kind{Name: "coll.Alltoall", ForValues: alltoallValueKind.Name})
	gathervKind       = declare(kind{Name: "coll.Gatherv", Rooted: true, ForValues: gatherValueKind.Name})
	allgathervKind    = declare(kind{Name: "coll.Allgatherv", ForValues: allgatherValueKind.Name})
	scattervKind      = declare(kind{Name: "coll.Scatterv", Rooted: true, ForValues: scatterValueKind.Name})
	alltoallvKind     = declare(kind{Name: "coll.Alltoallv", ForValues: alltoallValueKind.Name})

	reduceScattervKind = declare(kind{Name: "coll.ReduceScatterv", Reduces: true, ForValues: reduceValueKind.Name})
	exchangeKind       = declare(kind{Name: "coll.Exchange"})
	shuffleKind        = declare(kind{Name: "coll.Shuffle"})

	ibarrierKind       = declare(kind{Name: "coll.Ibarrier"})
	ibcastKind         = declare(kind{Name: "coll.Ibcast", Rooted: true, ForValues: "coll.Start with " + bcastValueKind.Name})
	iallreduceKind     = declare(kind{Name: "coll.Iallreduce", Reduces: true, ForValues: "coll.Start with " + allreduceValueKind.Name})
	ireduceKind        = declare(kind{Name: "coll.Ireduce", Rooted: true, Reduces: true, ForValues: "coll.Start with " + reduceValueKind.Name})
	iallgatherKind     = declare(kind{Name: "coll.Iallgather", ForValues: "coll.Start with " + allgatherValueKind.Name})
	ialltoallKind      = declare(kind{Name: "coll.Ialltoall", ForValues: "coll.Start with " + alltoallValueKind.Name})
	ireduceScatterKind = declare(kind{Name: "coll.IreduceScatter", Reduces: true, ForValues: "coll.Start with " + reduceValueKind.Name})
	startKind          = declare(kind{Name: "coll.Start"})
)
