package board

import (
	"math/bits"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A board's memory:
//
//	header | seat, one a member | the channels' seats | for each member: its stages, and those on the channels
//
// A seat holds its member's last depth posts, and its stages take turns at the
// data too large for them. Only the member writes either. A stage that is still
// being read takes more data after what it has. All zeros is the
// starting state, and any change here needs a new link.Version.
const (
	// depth lets a member that only sends run far ahead. Where ranks share a CPU,
	// that is how many steps each takes for one switch of context.
	depth  = 128 // a power of two, as is channelDepth
	stages = 8

	// Channels is how many small boards lie beside a board, so that as many collectives can overlap.
	Channels      = 8
	channelDepth  = 8
	channelStages = 3 // the fewest, since a stage is free two steps after its use

	// Inline is the most that a post holds without a stage.
	Inline = hostmem.LineSize - 24
	// firstLine is how much of that shares a cache line with the stamp.
	firstLine = 40

	sleepersSize  = 2 * hostmem.LineSize
	signatureSize = 40
)

type header struct {
	recalled atomic.Int32  // 1 + a member that has failed, whose loan may have changed; or 0
	staged   atomic.Bool   // some stage has been given memory
	channels atomic.Bool   // their seats have
	users    atomic.Uint64 // see userBits
}

// A seat points to the parts of a member's, which lie in this order.
type seat struct {
	posts    []post
	sleepers *hostmem.RankSet // to wake at the next post
	// signatures has the call of each post. Others read it only to explain a disagreement.
	signatures []frame.Signature
}

func seatSize(depth int) int {
	return annex.RoundUp(depth*(hostmem.LineSize+signatureSize)+sleepersSize, hostmem.LineSize)
}

func seatAt(memory []byte, depth int) seat {
	posts, rest := memory[:depth*hostmem.LineSize], memory[depth*hostmem.LineSize:]
	return seat{sys.Slice[post](posts), sys.At[hostmem.RankSet](rest), sys.Slice[frame.Signature](rest[sleepersSize:][:depth*signatureSize])}
}

// post scatters the steps, by a polynomial that permutes the numbers below any power of two. Read at a
// steady stride, the next post would be prefetched too, and so taken from its writer just before it is written.
func (s *seat) post(step uint64) *post { return &s.posts[step*(10*step+17)&uint64(len(s.posts)-1)] }

func (s *seat) signature(step uint64) *frame.Signature {
	return &s.signatures[step&uint64(len(s.signatures)-1)]
}

// clear returns a seat to its starting state. Posts are used in order, so it stops at the first that has not been.
func (s *seat) clear() {
	for step := uint64(1); s.post(step).stamp.Load() != 0; step++ {
		*s.post(step) = post{}
	}
	*s.sleepers = hostmem.RankSet{}
}

type post struct {
	stamp  atomic.Uint64 // the step, stored last
	digest uint64        // of the call's signature
	extent extent
	data   [Inline]byte
}

// An extent is the size of a post's data, its place, and how many lines into that it starts.
type extent uint64

// The places of data. Those from firstStage on are the member's stages.
const (
	inPost    = iota
	onLoan    // at the address in the post
	elsewhere // it travels some other way
	firstStage

	placeBits = 4
	lineBits  = 13 // enough for any Room
)

func extentOf(size, place int) extent { return extent(size<<(lineBits+placeBits) | place) }
func (e extent) at(start int) extent  { return e | extent(start/hostmem.LineSize<<placeBits) }
func (e extent) size() int            { return int(e >> (lineBits + placeBits)) }
func (e extent) place() int           { return int(e % (1 << placeBits)) }
func (e extent) start() int           { return int(e>>placeBits%(1<<lineBits)) * hostmem.LineSize }
func (e extent) isInline() bool       { return e.place() == inPost && e.size() <= Inline }

func (e extent) isWide() bool { return e.size() > firstLine && e.isInline() }

func seatsSize(members int) int {
	return annex.RoundUp(hostmem.LineSize+members*seatSize(depth), hostmem.PageSize)
}

// These two offsets are the same for all boards of a class, so that seats never lie where stages did.

func channelSeatsOffset(members int) int { return seatsSize(1 << rangeClass(members)) }

func stagesOffset(members int) int {
	return annex.RoundUp(channelSeatsOffset(members)+Channels*seatSize(channelDepth)<<rangeClass(members), annex.Granule)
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
