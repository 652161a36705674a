package costs

import (
	"math/bits"

	"github.com/shmcomm/shmcomm/internal/collective/choose"
)

const (
	kib       = 1 << 10
	segment   = 512 * kib
	workspace = 2 * segment
)

// A machine is h hosts of m ranks. Its methods are the costs that the algorithms' files state.
type machine struct{ h, m int }

func (a machine) p() int { return a.h * a.m }

func log(n int) int     { return bits.Len(uint(n - 1)) }
func ceil(a, b int) int { return (a + b - 1) / b }
func parcel(n int) int  { return n + choose.ParcelLabel }
func (c cost) and(d cost) cost {
	return cost{c.rounds + d.rounds, c.bytes + d.bytes, c.sockets + d.sockets}
}

// rails is for a call that moves so many bytes.
func (a machine) rails(n int) int {
	if n < segment {
		return 1
	}
	return min(a.m, choose.MaxRails)
}

// spare is 1 if some hosts must sit out of recursive doubling.
func (a machine) spare() int { return min(a.h&(a.h-1), 1) }

func (a machine) barrier(int) cost { return cost{log(a.h), 0, 2 * log(a.h)} }

func (a machine) binomialBcast(n int) cost {
	return cost{log(a.h), log(a.h) * n, a.rails(n) * log(a.h)}
}

func (a machine) binomialReduce(n int) cost { return cost{log(a.h), n, log(a.h)} }

func (a machine) doubling(n int) cost { return cost{log(a.h) + a.spare(), log(a.h) * n, log(a.h)} }

func (a machine) rabenseifner(n int) cost {
	return cost{2 * log(a.h), 2 * n, a.rails(n) * 2 * log(a.h)}
}

// Scans run among all the ranks.
func (a machine) doublingScan(n int) cost {
	return cost{log(a.p()), a.m * log(a.p()) * n, a.m * 2 * log(a.p())}
}

func (a machine) treeScan(n int) cost {
	return cost{2 * (bits.Len(uint(a.p())) - 1), a.m * 3 * n, a.m * 3}
}

func (a machine) treeExscan(n int) cost { return a.treeScan(n).and(cost{1, a.m * n, a.m * 2}) }

// chain is the price of SumInOrder.
func (a machine) chain(n int) cost { return cost{a.p() - 1, a.m * n, a.m * 2} }

func (a machine) halving(n int) cost {
	laps := ceil(n, a.rails(a.p()*n)*(workspace/a.p()))
	return cost{laps*(log(a.h)+1) - 1, a.p() * n, a.rails(a.p()*n) * 2 * log(a.h)}
}

func (a machine) reduceScatter(n int) cost {
	switch {
	case a.h > choose.MessagesAtOnce:
		return a.halving(n)
	case a.m > 1:
		return cost{1, a.p() * n, a.m * 2 * (a.h - 1)}
	}
	return a.pairwise(n)
}

// relayed is a gather or a scatter of short parts.
func (a machine) relayed(n int) cost {
	if a.h <= choose.StarRanks {
		return cost{1, a.p() * parcel(n), a.h - 1}
	}
	return cost{log(a.h), a.p() * parcel(n), log(a.h)}
}

func (a machine) linearGather(n int) cost  { return cost{1, a.m * n, a.p() - a.m} }
func (a machine) linearScatter(n int) cost { return cost{1, (a.p() - a.m) * n, a.p() - a.m} }

func (a machine) doublingAllgather(n int) cost {
	return cost{log(a.h) + a.spare(), (1 + 2*a.spare()) * a.p() * n, log(a.h)}
}

func (a machine) relayedAllgather(n int) cost { return a.doublingAllgather(parcel(n)) }

// dissemination starts afresh for each segment of each rail, in two levels.
func (a machine) dissemination(n int) cost {
	rails, laps := a.rails(a.p()*n), 1
	if a.m > 1 {
		laps = ceil(n, rails*(segment/a.p()))
	}
	return cost{laps * log(a.h), a.p() * n, rails * 2 * log(a.h)}
}

func (a machine) longAllgatherv(n int) cost { return a.relayedAllgather(0).and(a.dissemination(n)) }

func (a machine) bruck(n int) cost {
	return cost{log(a.h), log(a.h) * a.m * a.p() / 2 * parcel(n), 2 * log(a.h)}
}

// ringExchange is an Exchange in which each rank has one part. Its bytes do not grow with p.
func (a machine) ringExchange(n int) cost {
	return cost{log(a.h), log(a.h) * a.m * parcel(n), 2 * log(a.h)}
}

func (a machine) pairwise(n int) cost {
	return cost{ceil(a.p(), choose.MessagesAtOnce), a.m * (a.p() - a.m) * n, a.m * (a.p() - a.m)}
}

func (a machine) alltoall(n int) cost {
	if a.m > 1 && a.p()*n <= workspace { // by carriers
		return cost{1, a.m * (a.p() - a.m) * n, a.m * 2 * (a.h - 1)}
	}
	return a.pairwise(n)
}
