package algo

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/reduce"
)

// An algorithm is one bit, so that a set of them fits in a call's signature.
type algorithm uint16

const (
	direct algorithm = 1 << iota
	sliced
	leader
	twoLevel
	doubling
	ring
	binomial
	pipeline
	dissemination
	pairwise
	// These two are not algorithms: forced, they rule some out.
	flat
	messages

	onBoard = direct | sliced | leader
)

// Names lists what job.EnvAlgorithm accepts, in the order of the bits.
var Names = strings.Fields("direct sliced leader two-level recursive-doubling ring binomial pipeline dissemination pairwise flat messages")

// ParseForced reads the value of job.EnvAlgorithm.
func ParseForced(list string) (uint16, error) {
	var forced uint16
	for _, name := range strings.Fields(strings.ReplaceAll(list, ",", " ")) {
		i := slices.Index(Names, strings.ToLower(name))
		if i < 0 {
			return 0, fmt.Errorf("%s: there is no algorithm %q; choose from %s", job.EnvAlgorithm, name, strings.Join(Names, ", "))
		}
		forced |= 1 << i
	}
	return forced, nil
}

// The thresholds, in bytes unless they say otherwise.
const (
	flatBoardRanks = 16 // beyond this many, ranks do not all read each other's small posts

	directReads = 8 << 10 // what one rank reads of all the others before slicing pays
	alwaysSmall = 256
	lendFrom    = 8 << 10 // a loan must save more than its closing step costs

	allgatherOnBoard = 1 << 30 // for each rank; beyond it a single copy wins
	alltoallOnBoard  = 1 << 30
	smallestShare    = 256 // of a post, for each rank, in an all-to-all step

	streamResultFrom = 16 << 20 // such a dst leaves the cache anyway, so do not fetch it to overwrite it

	ringFrom       = 64 << 10 // for each rank
	pipelineFrom   = 256 << 10
	chainScanFrom  = 32 << 10
	messagesAtOnce = 16 // peers that a rank exchanges with at a time
)

// postSize is how much of size bytes to post in one step. Smaller posts let
// the reader start sooner; larger ones have fewer steps to pay for.
func postSize(b *engine.Board, size int) int { return min(max(size/4, 8<<10), b.Room) }

// A choice picks the first algorithm offered that is possible and forced, else
// the first that is possible and good. It may depend only on what all ranks
// agree on: the layout and the signature.
type choice struct {
	ruledOut, forced   algorithm
	pickForced, picked algorithm
}

func choose(g *engine.Group) choice {
	c := choice{forced: algorithm(g.Forced())}
	if hosts := len(g.Topology().Leaders); hosts > 1 {
		c.ruledOut = onBoard
	} else {
		c.ruledOut = twoLevel
	}
	if c.forced&flat != 0 {
		c.ruledOut |= twoLevel
	}
	if c.forced&messages != 0 {
		c.ruledOut |= twoLevel | onBoard
	}
	return c
}

func (c choice) offer(a algorithm, possible, good bool) choice {
	if possible && c.ruledOut&a == 0 {
		if c.pickForced == 0 && c.forced&a != 0 {
			c.pickForced = a
		}
		if c.picked == 0 && good {
			c.picked = a
		}
	}
	return c
}

// otherwise offers the algorithm that always works, and returns the pick.
func (c choice) otherwise(a algorithm) algorithm {
	if c = c.offer(a, true, true); c.pickForced != 0 {
		return c.pickForced
	}
	return c.picked
}

// shares reports whether some host has several of g's ranks.
func shares(g *engine.Group) bool { return len(g.Topology().Leaders) < g.Size() }

func fitsPost(g *engine.Group, size int) bool { return size <= g.Room() }

// reducesByHost reports whether op gives the right result in two levels.
func reducesByHost(g *engine.Group, op *reduce.Op) bool {
	return fitsPost(g, op.Element) && (op.AnyOrder() || op.Code != reduce.SumInOrder && g.Topology().Contiguous)
}

// Small reports whether a barrier, or an allreduce of that size, is sure to be
// one step of direct. G may be nil.
func Small(g *engine.Group, size int) bool {
	if g == nil || g.Board() == nil || g.Forced() != 0 {
		return false
	}
	b := g.Board()
	return b.Size == g.Size() && b.Size <= flatBoardRanks && smallReduction(b.Size, size) && size < lendFrom && size <= b.Room
}

func smallReduction(ranks, size int) bool {
	return size*(ranks-1) <= directReads || size <= alwaysSmall
}

func pickBarrier(g *engine.Group) algorithm {
	return choose(g).
		offer(direct, true, g.Size() <= flatBoardRanks).
		offer(leader, true, true).
		offer(twoLevel, true, shares(g)).
		otherwise(dissemination)
}

func pickBcast(g *engine.Group, size int) algorithm {
	return choose(g).
		offer(direct, true, true).
		offer(twoLevel, true, shares(g)).
		bcastByMessages(g.Size(), size)
}

func (c choice) bcastByMessages(ranks, size int) algorithm {
	return c.offer(pipeline, true, ranks > 2 && size/ranks >= pipelineFrom).otherwise(binomial)
}

// reduceOnBoard offers the board's reductions. They all fold in rank order.
func (c choice) reduceOnBoard(g *engine.Group, ranks, size int, op *reduce.Op, toAll bool) choice {
	fits, small := fitsPost(g, op.Element), smallReduction(ranks, size)
	return c.
		offer(direct, fits, small && (ranks <= flatBoardRanks || !toAll) || ranks == 2 && (!toAll || fitsPost(g, size))).
		offer(leader, fits && toAll, small).
		offer(sliced, fits, true)
}

func pickAllreduce(g *engine.Group, size int, op *reduce.Op) algorithm {
	return choose(g).
		reduceOnBoard(g, g.Size(), size, op, true).
		offer(twoLevel, reducesByHost(g, op), shares(g)).
		allreduceByMessages(g.Size(), size, op)
}

func (c choice) allreduceByMessages(ranks, size int, op *reduce.Op) algorithm {
	return c.
		offer(ring, op.AnyOrder(), size/ranks >= ringFrom).
		offer(doubling, op.Code != reduce.SumInOrder, true).
		otherwise(pipeline)
}

func pickReduce(g *engine.Group, size int, op *reduce.Op) algorithm {
	return choose(g).
		reduceOnBoard(g, g.Size(), size, op, false).
		offer(twoLevel, reducesByHost(g, op), shares(g)).
		offer(binomial, op.Code != reduce.SumInOrder, true).
		otherwise(pipeline)
}

// pickHostReduce is for the lower level of a two-level reduction.
func pickHostReduce(g *engine.Group, size int, op *reduce.Op) algorithm {
	return choice{forced: algorithm(g.Forced())}.reduceOnBoard(g, g.Board().Size, size, op, false).otherwise(sliced)
}

func pickScan(g *engine.Group, size int, op *reduce.Op) algorithm {
	return choose(g).
		offer(direct, fitsPost(g, op.Element), g.Size() <= flatBoardRanks && (size < chainScanFrom || g.Size() <= 4)).
		offer(doubling, op.Code != reduce.SumInOrder, size < chainScanFrom).
		otherwise(pipeline)
}

func pickReduceScatter(g *engine.Group, op *reduce.Op) algorithm {
	return choose(g).offer(direct, fitsPost(g, g.Size()*op.Element), true).otherwise(pairwise)
}

func pickAllgather(g *engine.Group, size int) algorithm {
	return choose(g).
		offer(direct, true, size <= allgatherOnBoard).
		offer(twoLevel, true, shares(g)).
		offer(ring, true, size >= ringFrom).
		otherwise(dissemination)
}

func pickAllgatherv(g *engine.Group) algorithm {
	return choose(g).offer(direct, true, true).otherwise(ring)
}

func pickAlltoall(g *engine.Group, size int) algorithm {
	return choose(g).
		offer(direct, fitsPost(g, g.Size()), size <= alltoallOnBoard && fitsPost(g, g.Size()*min(size, smallestShare))).
		otherwise(pairwise)
}

// allreduceSegment grows with the hosts, so that a full one is always worth the ring.
func allreduceSegment(g *engine.Group, hosts int) int {
	const hostsPerSegment = 8 // the default Segment over ringFrom
	return g.Segment() * ((hosts + hostsPerSegment - 1) / hostsPerSegment)
}
