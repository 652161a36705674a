package engine

import "strings"

// Kind says which collective a call is.
type Kind uint8

// The order is part of the wire format.
const (
	Barrier Kind = iota + 1
	Bcast
	Reduce
	Allreduce
	Scan
	Exscan
	ReduceScatter
	Gather
	Allgather
	Scatter
	Alltoall
	Gatherv
	Allgatherv
	Scatterv
	Alltoallv
	BcastValue
	ReduceValue
	AllreduceValue
	ScanValue
	ExscanValue
	GatherValue
	AllgatherValue
	ScatterValue
	AlltoallValue
	TwoLevelAllreduce
	TwoLevelBcast
	Split
	Dup
	Accept
	Connect
)

// Traits are what the checks need to know about a kind.
type Traits struct {
	name            string
	Rooted, Reduces bool
	ForValues       Kind // of a slice call: the one that takes elements with pointers
}

var traits = [...]Traits{
	0:                 {name: "an unknown collective"},
	Barrier:           {name: "coll.Barrier"},
	Bcast:             {name: "coll.Bcast", Rooted: true, ForValues: BcastValue},
	Reduce:            {name: "coll.Reduce", Rooted: true, Reduces: true, ForValues: ReduceValue},
	Allreduce:         {name: "coll.Allreduce", Reduces: true, ForValues: AllreduceValue},
	Scan:              {name: "coll.Scan", Reduces: true, ForValues: ScanValue},
	Exscan:            {name: "coll.Exscan", Reduces: true, ForValues: ExscanValue},
	ReduceScatter:     {name: "coll.ReduceScatter", Reduces: true, ForValues: ReduceValue},
	Gather:            {name: "coll.Gather", Rooted: true, ForValues: GatherValue},
	Allgather:         {name: "coll.Allgather", ForValues: AllgatherValue},
	Scatter:           {name: "coll.Scatter", Rooted: true, ForValues: ScatterValue},
	Alltoall:          {name: "coll.Alltoall", ForValues: AlltoallValue},
	Gatherv:           {name: "coll.Gatherv", Rooted: true, ForValues: GatherValue},
	Allgatherv:        {name: "coll.Allgatherv", ForValues: AllgatherValue},
	Scatterv:          {name: "coll.Scatterv", Rooted: true, ForValues: ScatterValue},
	Alltoallv:         {name: "coll.Alltoallv", ForValues: AlltoallValue},
	BcastValue:        {name: "coll.BcastValue", Rooted: true},
	ReduceValue:       {name: "coll.ReduceValue", Rooted: true, Reduces: true},
	AllreduceValue:    {name: "coll.AllreduceValue", Reduces: true},
	ScanValue:         {name: "coll.ScanValue", Reduces: true},
	ExscanValue:       {name: "coll.ExscanValue", Reduces: true},
	GatherValue:       {name: "coll.GatherValue", Rooted: true},
	AllgatherValue:    {name: "coll.AllgatherValue"},
	ScatterValue:      {name: "coll.ScatterValue", Rooted: true},
	AlltoallValue:     {name: "coll.AlltoallValue"},
	TwoLevelAllreduce: {name: "hierarchy.Allreduce", Reduces: true, ForValues: AllreduceValue},
	TwoLevelBcast:     {name: "hierarchy.Bcast", Rooted: true, ForValues: BcastValue},
	Split:             {name: "comm.Split"},
	Dup:               {name: "comm.Dup"},
	Accept:            {name: "join.Accept", Rooted: true},
	Connect:           {name: "join.Connect", Rooted: true},
}

// Traits is safe on any value that a peer may send.
func (k Kind) Traits() *Traits {
	if int(k) >= len(traits) {
		k = 0
	}
	return &traits[k]
}

// FullName includes the package.
func (k Kind) FullName() string { return k.Traits().name }

// String includes the package only where the name needs it.
func (k Kind) String() string {
	return strings.TrimPrefix(strings.TrimPrefix(k.FullName(), "coll."), "comm.")
}
