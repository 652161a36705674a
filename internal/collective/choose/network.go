package choose

import (
	"math/bits"

	"github.com/shmcomm/shmcomm/internal/reduce"
)

// The thresholds between hosts. They take a message to cost each end about as
// much as 30 KiB of its data, and a round about as much as two messages. Where
// latency is higher, raising HalvingFrom, BruckRanks or StarRanks saves rounds.
const (
	// LogRanks is where recursive halving and the tree take over for large data. Among
	// fewer, a ring or a chain has hardly more rounds, and a binomial tree moves fewer bytes in all.
	LogRanks = 8
	// HalvingFrom is the vector, in bytes, whose sending log p times costs more than log p further rounds.
	HalvingFrom = 128 << 10
	// BruckRanks is the fewest among which relaying saves messages: two for three.
	BruckRanks = 4
	// StarRanks is the most that a root serves itself. One round of that many
	// small messages takes about as long as the four of a binomial tree.
	StarRanks = 16
	// MaxRails is enough flows and cores for 100 Gb/s. Each more costs a host log h sockets.
	MaxRails = 4
	// SpeakerParcels is the most that a speaker sorts in an all-to-all. Beyond
	// it, every rank relaying for itself is quicker.
	SpeakerParcels = 16 << 10

	ParcelLabel = 16 // bytes that a bundle takes to describe one part
)

// These are fractions or multiples of Room, so that tests with small posts reach
// both sides of each. The sizes are those at the default of 128 KiB.
const (
	relayedPerRoom       = 32  // 4 KiB: a relay copies a part several times, and then a message of its own is cheaper
	leastRelayedPerRoom  = 512 // 256 bytes: so short a part is relayed among any number of ranks
	gatheredPerRoom      = 4   // 32 KiB: in an Allgatherv, where a longer part costs all the rounds again
	segmentsPerWorkspace = 2   // 1 MiB

	// An allreduce's segment grows with the hosts, up to 4 MiB, to spread the cost of its rounds.
	hostsPerSegment, mostSegments = 8, 8
)

// Workspace is about the most scratch memory that one buffer with a piece for each rank may take.
func (s *Shape) Workspace() int { return segmentsPerWorkspace * s.Segment() }

// AllreduceSegment is Segment for the levels of an allreduce, which need no scratch.
func (s *Shape) AllreduceSegment() int {
	return s.Segment() * min((s.Hosts+hostsPerSegment-1)/hostsPerSegment, mostSegments)
}

// WidenedPiece is how many bytes of float16s are widened at a time. As float32s they give every rail a Segment.
func (s *Shape) WidenedPiece() int { return MaxRails * s.Segment() / 2 }

// TreeSegment is Segment for a reduce up a binomial tree, whose root takes one from each child at once.
func (s *Shape) TreeSegment() int {
	return min(s.Segment(), 2*s.Workspace()/bits.Len(uint(s.Ranks-1)))
}

// Rails is how many ranks of each host share the carrying of size bytes. Less
// than a Segment would give slices that cost more in messages than they save.
func (s *Shape) Rails(size int) int {
	if size < s.Segment() || s.Hosts < 2 {
		return 1
	}
	return min(s.Fewest, MaxRails)
}

func (s *Shape) worthHalving(size int) bool { return s.Ranks >= LogRanks && size >= HalvingFrom }

// Spread picks the allgather for a result of that size. Doubling has the fewest
// messages, but may send the whole result once more.
func (s *Shape) Spread(size int) Algorithm {
	return s.choice().consider(Doubling, true, size <= s.Room).otherwise(Dissemination)
}

// BundleTree picks the tree on which bundles are gathered and scattered.
func (s *Shape) BundleTree() Algorithm {
	return s.choice().consider(Binomial, true, s.Ranks > StarRanks).otherwise(Pairwise)
}

// perRank is the longest part, up to limit, of which a rank can hold one for every rank.
func (s *Shape) perRank(limit int) int {
	return min(limit, max(s.Workspace()/s.Ranks, s.Room/leastRelayedPerRoom))
}

// RelayLimit is the longest part that travels in a bundle.
func (s *Shape) RelayLimit() int { return s.perRank(s.Room / relayedPerRoom) }

// AllgatherLimit is RelayLimit for an Allgatherv.
func (s *Shape) AllgatherLimit() int { return s.perRank(s.Room / gatheredPerRoom) }

// SpeakerLimit is RelayLimit for an all-to-all in two levels, where a speaker holds its whole host's parts.
func (s *Shape) SpeakerLimit() int { return min(s.RelayLimit(), s.Workspace()/(s.Most*s.Ranks)) }

// SpeakersRelay reports whether an all-to-all in two levels goes through one speaker a host, and not through carriers.
func (s *Shape) SpeakersRelay(size int) bool {
	return s.Hosts > 1 && s.Most*s.Ranks <= SpeakerParcels && size <= s.SpeakerLimit()
}

// worthCarrying reports whether an all-to-all's blocks for one host are better
// sent as one message, and copied twice more there. Among many hosts, Bruck
// has fewer rounds for the blocks that it can take.
func (s *Shape) worthCarrying(size int) bool {
	return size <= s.Room/gatheredPerRoom && size <= s.CarriedPiece()/s.Most && (s.Hosts <= MessagesAtOnce || size > s.RelayLimit())
}

// CarriedPiece is the most that a carrier takes at a time for each rank that it serves.
func (s *Shape) CarriedPiece() int { return s.Workspace() / ((s.Ranks + s.Fewest - 1) / s.Fewest) }

// CarriersReduce reports whether a ReduceScatter in two levels goes through
// carriers, which keep rank order and copy less, and not by halving, which has fewer messages.
func (s *Shape) CarriersReduce(size int, op *reduce.Op) bool {
	return !op.AnyOrder() || s.Hosts <= MessagesAtOnce && size > s.RelayLimit()
}
