package board

import (
	"math/bits"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
)

// A board's memory:
//
//	header | seat, one a member | the channels' seats | for each member: its stages, and those on the channels
//
// A seat holds its member's last depth posts, and its stages take turns at the
// data too large for them. Only the member writes either. All zeros is the
// starting state, and any change here needs a new link.Version.
const (
	// depth lets a member that only sends run far ahead. Where ranks share a CPU,
	// that is how many steps each takes for one switch of context.
	depth  = 32
	stages = 8

	// Channels is how many small boards lie beside a board, so that as many collectives can overlap.
	Channels      = 8
	channelStages = 3 // the fewest, since a stage is free two steps after its use

	// Inline is the most that a post holds without a stage.
	Inline = hostmem.LineSize - 24
	// firstLine is how much of that shares a cache line with the stamp.
	firstLine = 40

	seatSize = (depth + 12) * hostmem.LineSize
)

type header struct {
	recalled atomic.Int32  // 1 + a member that has failed, whose loan may have changed; or 0
	staged   atomic.Bool   // some stage has been given memory
	channels atomic.Bool   // their seats have
	users    atomic.Uint64 // see userBits
}

type seat struct {
	posts    [depth]post
	sleepers hostmem.RankSet // to wake at the next post
	// signatures has the call of each post. Others read it only to explain a disagreement.
	signatures [depth]frame.Signature
}

// scattered is the order in which a seat's posts are used. Read at a steady stride, the
// next would be prefetched too, and so taken from its writer just before it is written.
var scattered = [depth]uint8{
	3, 20, 9, 30, 14, 1, 25, 6, 18, 28, 11, 23, 0, 16, 7, 27,
	13, 22, 4, 31, 10, 19, 2, 26, 15, 5, 29, 12, 21, 8, 24, 17,
}

func (s *seat) post(step uint64) *post { return &s.posts[scattered[step%depth]%depth] }

type post struct {
	stamp  atomic.Uint64 // the step, stored last
	digest uint64        // of the call's signature
	extent extent
	data   [Inline]byte
}

// An extent is the size of a post's data, and where that is.
type extent uint64

// The places of data. Those from firstStage on are the member's stages.
const (
	inPost    = iota
	onLoan    // at the address in the post
	elsewhere // it travels some other way
	firstStage

	placeBits = 4
)

func extentOf(size, place int) extent { return extent(size<<placeBits | place) }
func (e extent) size() int            { return int(e >> placeBits) }
func (e extent) place() int           { return int(e % (1 << placeBits)) }
func (e extent) isInline() bool       { return e.place() == inPost && e.size() <= Inline }

func (e extent) isWide() bool { return e.size() > firstLine && e.isInline() }

func seatsSize(members int) int {
	return annex.RoundUp(hostmem.LineSize+members*seatSize, hostmem.PageSize)
}

// These two offsets are the same for all boards of a class, so that seats never lie where stages did.

func channelSeatsOffset(members int) int { return seatsSize(1 << rangeClass(members)) }

func stagesOffset(members int) int {
	return annex.RoundUp(channelSeatsOffset(members)+Channels*seatSize<<rangeClass(members), annex.Granule)
}

// ChannelUpTo is the longest buffer, in bytes, of a collective on a channel of a board with that room.
func ChannelUpTo(room int) int { return room / 16 }

// channelRoom also holds a word for each member: the length of its part, or a 16-bit float widened.
func channelRoom(members, room int) int {
	return annex.RoundUp(max(ChannelUpTo(room), 8*members), hostmem.LineSize)
}

func stagesSize(members, room int) int {
	return stages*room + Channels*channelStages*channelRoom(members, room)
}

// Size is the memory that a board takes, if each post may hold room bytes.
func Size(members, room int) int {
	if members < 2 {
		return 0
	}
	return annex.RoundUp(stagesOffset(members)+members*stagesSize(members, room), annex.Granule)
}

// StagesOf is where a member's stages lie in a board.
func StagesOf(member, members, room int) hostmem.Part {
	return hostmem.Part{Offset: stagesOffset(members) + member*stagesSize(members, room), Size: stagesSize(members, room)}
}

// rangeClass says which ranges of the annex suit a board: those for the next
// power of two of members.
func rangeClass(members int) int { return bits.Len(uint(members - 1)) }
