// Package choose is the one table of which algorithm runs when. A choice may
// depend only on what all ranks agree on: the shape and the call's signature.
package choose

import (
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/reduce"
)

// The thresholds, in bytes unless they say otherwise. More are in network.go.
const (
	FlatBoardRanks = 16       // beyond this many, ranks do not all read each other's small posts
	FanIn          = 8        // the posts that one of them reads at each level of a tree instead
	LeaderUpTo     = 8 << 10  // of a result; beyond it the leader's work is better shared
	CrowdedUpTo    = 48 << 10 // the same, where many ranks take turns on each CPU

	DirectReads = 8 << 10  // what one rank reads of all the others before slicing pays
	LendFrom    = 8 << 10  // a loan must save more than its closing step costs
	LeastPost   = 16 << 10 // of data that is cut up so that readers can start sooner

	BlockOnBoard  = 1 << 30 // for each rank, in an allgather or all-to-all; beyond it a single copy wins
	SmallestShare = 256     // of a post, for each rank, in an all-to-all step

	PartEntry   = 8        // what a post takes to describe one part
	PartOnBoard = 32 << 10 // in a Scatterv or an Alltoallv; a longer part goes as a message

	StreamResultFrom = 16 << 20 // such a dst leaves the cache anyway, so do not fetch it to overwrite it

	RingFrom        = 64 << 10  // for each rank
	PipelineFrom    = 256 << 10 // for each rank
	ChainScanFrom   = 32 << 10
	DirectScanRanks = 4  // up to this many, even a large scan stays on the board
	MessagesAtOnce  = 16 // peers that a rank exchanges with at a time

	postsPerSegment = 4
)

// A Shape is the ranks that are to run a collective.
type Shape struct {
	Ranks int
	Board bool // they all share one
	// Hosts is 0 for a team that must run a flat algorithm, wherever its ranks are.
	Hosts        int
	Fewest, Most int  // ranks on a host
	Contiguous   bool // each host's ranks are consecutive
	Room         int  // the most that a post can hold
	Forced       Set
	// Crowded is whether this host's ranks outnumber its CPUs. Hosts may differ, so it only
	// decides for ranks that share a board, and never between algorithms that round differently.
	Crowded     bool
	RanksPerCPU int // if so, rounded up
}

// Segment is the size of the pieces in which messages stream.
func (s *Shape) Segment() int { return postsPerSegment * s.Room }

// PostSize is how much of size bytes to post in one step. Smaller posts let
// the reader start sooner; larger ones have fewer steps to pay for.
func PostSize(size, room int) int { return min(max(size/4, LeastPost), room) }

// A choice picks the first algorithm considered that is possible and forced,
// else the first that is possible and good.
type choice struct {
	ruledOut, forced   Set
	pickForced, picked Algorithm
}

func (s *Shape) choice() choice {
	c := choice{forced: s.Forced}
	if !s.Board || s.Forced&Messages != 0 {
		c.ruledOut |= onBoard
	}
	if s.Hosts < 2 || s.Forced&(Flat|Messages) != 0 {
		c.ruledOut |= TwoLevel
	}
	return c
}

func (c choice) consider(a Algorithm, possible, good bool) choice {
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

// otherwise considers the algorithm that always works, and returns the pick.
func (c choice) otherwise(a Algorithm) Algorithm {
	c = c.consider(a, true, true)
	if c.pickForced != 0 {
		return c.pickForced
	}
	return c.picked
}

// shared reports whether some host has several of the ranks.
func (s *Shape) shared() bool { return s.Hosts < s.Ranks }

// ReducesByLevel reports whether op gives the right result level by level.
func (s *Shape) ReducesByLevel(op *reduce.Op) bool {
	return op.Element <= s.Room && (op.AnyOrder() || op.Code != reduce.SumInOrder && s.Contiguous)
}

// Widens reports whether a reduction must run on float32s, so that no partial result is rounded to
// a float16. Two ranks have none, and the algorithms that one host picks by itself round only once.
// A bfloat16 has a float32's range, so it keeps its smaller messages.
func (s *Shape) Widens(op *reduce.Op) bool {
	return op.Narrow == datatype.Float16 && s.Ranks > 2 && (!s.Board || s.Forced != 0)
}

func (s *Shape) smallReduction(size int) bool { return s.few() && size*(s.Ranks-1) <= DirectReads }

// few reports whether the ranks can all read each other's posts.
func (s *Shape) few() bool { return s.Ranks <= FlatBoardRanks }

// OneStepUpTo is the largest size at which a Barrier or an Allreduce
// is sure to be one step of Direct, with no loan. It is negative if there is none.
func (s *Shape) OneStepUpTo() int {
	if !s.Board || s.Forced != 0 || s.Ranks < 2 || !s.few() {
		return -1
	}
	return min(DirectReads/(s.Ranks-1), LendFrom-1, s.Room)
}

func (s *Shape) Barrier() Algorithm {
	return s.choice().
		consider(Direct, true, s.few()).
		consider(Leader, true, true).
		consider(TwoLevel, true, s.shared()).
		otherwise(Dissemination)
}

func (s *Shape) Bcast(size int) Algorithm {
	return s.choice().
		consider(Direct, true, true).
		consider(TwoLevel, true, s.shared()).
		consider(Pipeline, true, s.Ranks > 2 && size/s.Ranks >= PipelineFrom).
		otherwise(Binomial)
}

// reduction considers those on the board, which all keep rank order, and then levels.
func (s *Shape) reduction(size int, op *reduce.Op, toAll bool) choice {
	fits := op.Element <= s.Room
	return s.choice().
		consider(Direct, fits, s.smallReduction(size) || s.Ranks == 2 && (!toAll || size <= s.Room)).
		consider(Leader, fits, !s.few() && size <= LeaderUpTo).
		consider(Direct, fits, !toAll && s.oneRankReduces(size)).
		consider(Leader, fits, s.oneRankReduces(size)).
		consider(Sliced, fits, true).
		consider(TwoLevel, s.ReducesByLevel(op), s.shared())
}

// oneRankReduces is for crowded ranks. Slicing costs each of them a second turn on a CPU and a read
// of every post, and shares the work only among the CPUs.
func (s *Shape) oneRankReduces(size int) bool {
	return s.Crowded && size <= min(max(s.RanksPerCPU-1, 1)*LeaderUpTo, CrowdedUpTo)
}

// Regroups reports whether ranks that were not crowded would reduce up a tree, and so not in plain rank order.
func (s Shape) Regroups(size int, op *reduce.Op) bool {
	s.Crowded = false
	return s.Allreduce(size, op) == Leader
}

func (s *Shape) Allreduce(size int, op *reduce.Op) Algorithm {
	return s.reduction(size, op, true).
		consider(Halving, op.AnyOrder(), s.worthHalving(size)).
		consider(Ring, op.AnyOrder(), size/s.Ranks >= RingFrom).
		consider(Doubling, op.Code != reduce.SumInOrder, true).
		otherwise(Pipeline)
}

func (s *Shape) Reduce(size int, op *reduce.Op) Algorithm {
	return s.reduction(size, op, false).
		consider(Halving, op.AnyOrder(), s.worthHalving(size)).
		consider(Binomial, op.Code != reduce.SumInOrder, true).
		otherwise(Pipeline)
}

// Scan rounds 16-bit floats only once on one host, as Direct and Pipeline do.
func (s *Shape) Scan(size int, op *reduce.Op) Algorithm {
	unbranched := s.few() || op.IsNarrow()
	return s.choice().
		consider(Direct, op.Element <= s.Room, unbranched && (size < ChainScanFrom || s.Ranks <= DirectScanRanks)).
		consider(Doubling, op.Code != reduce.SumInOrder, size < ChainScanFrom).
		consider(Tree, op.Code != reduce.SumInOrder, s.Ranks >= LogRanks && !(s.Board && unbranched)).
		otherwise(Pipeline)
}

// ReduceScatter takes the size of one rank's block. Bruck brings a rank its
// operands unreduced, so it serves operators that must keep their order.
func (s *Shape) ReduceScatter(size int, op *reduce.Op) Algorithm {
	small := !s.Board && s.Ranks >= BruckRanks && size <= s.RelayLimit()
	return s.choice().
		consider(Direct, s.Ranks*op.Element <= s.Room, true).
		consider(TwoLevel, s.ReducesByLevel(op), s.shared() && (op.AnyOrder() || !small)).
		consider(Halving, op.AnyOrder(), small || !s.Board && s.Ranks > MessagesAtOnce).
		consider(Bruck, size <= s.RelayLimit(), small).
		otherwise(Pairwise)
}

// ReduceScatterParts is for blocks that differ in length.
func (s *Shape) ReduceScatterParts(op *reduce.Op) Algorithm {
	return s.choice().consider(Direct, s.Ranks*op.Element <= s.Room, true).otherwise(Pairwise)
}

// AllreducesParts reports whether a ReduceScatter of uneven blocks, of that size in all, is better
// done as an Allreduce: its rounds are fewer than Pairwise's messages, and its extra bytes few.
func (s *Shape) AllreducesParts(size int) bool {
	return !s.Board && s.Ranks >= BruckRanks && size <= s.Room/gatheredPerRoom
}

// gathering considers the tree. Here and below, size is that of one rank's block.
func (s *Shape) gathering(size int, worthIt bool) choice {
	return s.choice().consider(Leader, size <= s.Room/s.Ranks, worthIt && !s.few() && size <= LeaderUpTo/s.Ranks)
}

// Gather leaves crowded ranks to Direct, in which only the root ever waits.
func (s *Shape) Gather(size int) Algorithm {
	return s.rooted(s.gathering(size, !s.Crowded).consider(Direct, true, true), size)
}

// parts considers the board, where a post must describe a part for each rank.
func (s *Shape) parts() choice {
	return s.choice().consider(Direct, s.Ranks*2*PartEntry <= s.Room, true)
}

// rooted considers relaying the blocks of a gather or a scatter.
func (s *Shape) rooted(c choice, size int) Algorithm {
	short := !s.Board && size <= s.RelayLimit()
	return c.
		consider(TwoLevel, true, short && s.shared()).
		consider(Binomial, true, short && s.Ranks > StarRanks).
		otherwise(Pairwise)
}

func (s *Shape) Scatter(size int) Algorithm { return s.rooted(s.parts(), size) }

// Uneven is for Gatherv and Scatterv. Not every rank knows the lengths, so it takes them to be short.
func (s *Shape) Uneven() Algorithm { return s.Scatter(0) }

// PartLimit is the longest part that goes on the board, in a post with one for each other rank.
func (s *Shape) PartLimit() int { return min(s.Room/(s.Ranks-1)-PartEntry, PartOnBoard) }

func (s *Shape) Allgather(size int) Algorithm {
	return s.gathering(size, true).
		consider(Direct, true, size <= BlockOnBoard).
		consider(TwoLevel, true, s.shared()).
		consider(Ring, true, size >= RingFrom).
		consider(Doubling, true, s.Spread(size*s.Ranks) == Doubling).
		otherwise(Dissemination)
}

// Allgatherv cannot go by the lengths, on which ranks may disagree. Up to three
// ranks, the ring has no more rounds than any other.
func (s *Shape) Allgatherv() Algorithm {
	return s.choice().
		consider(Direct, true, true).
		consider(TwoLevel, true, s.shared()).
		consider(Doubling, true, s.Ranks > 3).
		otherwise(Ring)
}

// Alltoall sends large blocks as messages among many crowded ranks: on the board
// they would take many steps, in each of which every rank must get a CPU.
func (s *Shape) Alltoall(size int) Algorithm {
	limit := BlockOnBoard
	if s.Crowded && !s.few() {
		limit = s.Room
	}
	return s.choice().
		consider(Direct, s.Ranks <= s.Room, size <= limit && s.Ranks*min(size, SmallestShare) <= s.Room).
		consider(TwoLevel, true, !s.Board && s.shared() && (s.SpeakersRelay(size) || s.worthCarrying(size))).
		consider(Bruck, true, !s.Board && s.Ranks >= BruckRanks && size <= s.RelayLimit()).
		otherwise(Pairwise)
}

// Alltoallv takes the parts to be short. Long ones cost it the relay's rounds as well.
func (s *Shape) Alltoallv() Algorithm {
	return s.parts().
		consider(TwoLevel, s.SpeakersRelay(0), s.shared()).
		consider(Bruck, true, !s.Board && s.Ranks >= BruckRanks).
		otherwise(Pairwise)
}

// Exchange is for an all-to-all in which most pairs have nothing, so it never goes by pairs.
func (s *Shape) Exchange() Algorithm {
	return s.choice().
		consider(Direct, s.Ranks*(s.RelayLimit()+ParcelLabel) <= s.Room, true).
		consider(TwoLevel, true, s.shared()).
		otherwise(Bruck)
}
