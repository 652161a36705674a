package conformance

import (
	"slices"
	"strings"
)

// A Kind is a collective, by the name that errors give it.
type Kind string

const (
	Barrier           Kind = "Barrier"
	Bcast             Kind = "Bcast"
	Reduce            Kind = "Reduce"
	Allreduce         Kind = "Allreduce"
	Scan              Kind = "Scan"
	Exscan            Kind = "Exscan"
	ReduceScatter     Kind = "ReduceScatter"
	Gather            Kind = "Gather"
	Allgather         Kind = "Allgather"
	Scatter           Kind = "Scatter"
	Alltoall          Kind = "Alltoall"
	Gatherv           Kind = "Gatherv"
	Allgatherv        Kind = "Allgatherv"
	Scatterv          Kind = "Scatterv"
	Alltoallv         Kind = "Alltoallv"
	BcastValue        Kind = "BcastValue"
	ReduceValue       Kind = "ReduceValue"
	AllreduceValue    Kind = "AllreduceValue"
	ScanValue         Kind = "ScanValue"
	ExscanValue       Kind = "ExscanValue"
	GatherValue       Kind = "GatherValue"
	AllgatherValue    Kind = "AllgatherValue"
	ScatterValue      Kind = "ScatterValue"
	AlltoallValue     Kind = "AlltoallValue"
	TwoLevelAllreduce Kind = "hierarchy.Allreduce"
	TwoLevelBcast     Kind = "hierarchy.Bcast"
	ReduceScatterv    Kind = "ReduceScatterv"
	Exchange          Kind = "Exchange"
	Ibarrier          Kind = "Ibarrier"
	Ibcast            Kind = "Ibcast"
	Iallreduce        Kind = "Iallreduce"
	Ireduce           Kind = "Ireduce"
	IreduceScatter    Kind = "IreduceScatter"
	Iallgather        Kind = "Iallgather"
	Ialltoall         Kind = "Ialltoall"
	Start             Kind = "Start"
	Share             Kind = "hierarchy.Share"
	Window            Kind = "rma.New" // and every call on what it makes
)

// SliceKinds and ValueKinds together are all the collectives.
var (
	SliceKinds = []Kind{
		Barrier, Bcast, Reduce, Allreduce, Scan, Exscan, ReduceScatter, Gather, Allgather, Scatter, Alltoall,
		Gatherv, Allgatherv, Scatterv, Alltoallv, TwoLevelAllreduce, TwoLevelBcast,
		ReduceScatterv, Exchange, Ibarrier, Ibcast, Iallreduce, Start, Share, Window,
		Ireduce, IreduceScatter, Iallgather, Ialltoall,
	}
	ValueKinds = []Kind{
		BcastValue, ReduceValue, AllreduceValue, ScanValue, ExscanValue, GatherValue, AllgatherValue, ScatterValue, AlltoallValue,
	}
)

// RequestKinds are those of SliceKinds that are one call, which returns a request.
var RequestKinds = []Kind{Ibarrier, Ibcast, Iallreduce, Ireduce, IreduceScatter, Iallgather, Ialltoall}

func (k Kind) String() string { return string(k) }

// Rooted reports whether the call takes a root.
func (k Kind) Rooted() bool {
	return slices.Contains([]Kind{Bcast, Reduce, Gather, Scatter, Gatherv, Scatterv, TwoLevelBcast, Ibcast, Ireduce}, k.sliceForm())
}

// Reduces reports whether the call takes an operator.
func (k Kind) Reduces() bool {
	return slices.Contains([]Kind{Reduce, Allreduce, Scan, Exscan, ReduceScatter, TwoLevelAllreduce, ReduceScatterv, Iallreduce, Ireduce, IreduceScatter}, k.sliceForm())
}

// Compound reports whether a trial makes several calls, some of them perhaps on another communicator.
func (k Kind) Compound() bool { return k == Start || k == Window }

func (k Kind) blocks() bool { return k != Start && !slices.Contains(RequestKinds, k) }

func (k Kind) sliceForm() Kind { return Kind(strings.TrimSuffix(string(k), "Value")) }
