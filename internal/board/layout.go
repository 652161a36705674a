package board

import (
	"math/bits"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
)

// A board's memory:
//
//	header | seat, one a member | stage, one a member
//
// A seat holds its member's last depth posts, and a stage the data too large
// for them. Only the member writes either. All zeros is the starting state, and
// any change here needs a new link.Version.
const (
	depth = 8

	// Inline is the most that a post holds without its stage. The first 40
	// bytes share a cache line with the stamp.
	Inline = hostmem.LineSize - 24

	seatSize = (depth + 5) * hostmem.LineSize
)

type header struct {
	recalled atomic.Bool   // a member has failed, and what it lent may have changed
	users    atomic.Uint64 // see userBits
}

type seat struct {
	posts    [depth]post
	sleepers hostmem.RankSet // until the next post
	// signatures has the call of each post. Others read it only to explain a disagreement.
	signatures [depth]hostmem.Signature
	_          [hostmem.LineSize / 2]byte
}

// post takes a seat's posts in a scattered order. Read at a steady stride, the
// next would be prefetched too, and so taken from its writer just before it is written.
func (s *seat) post(step uint64) *post { return &s.posts[uint32(0x52471603)>>(step%depth*4)%depth] }

type post struct {
	stamp  atomic.Uint64 // the step, stored last
	digest uint64        // of the call's signature
	size   int64         // negative for a loan, whose address is in data
	data   [Inline]byte
}

func seatsSize(members int) int {
	return annex.RoundUp(hostmem.LineSize+members*seatSize, hostmem.PageSize)
}

// Size is the memory that a board takes, if each post may hold room bytes.
func Size(members, room int) int {
	if members < 2 {
		return 0
	}
	return annex.RoundUp(seatsSize(members)+members*depth*room, annex.Granule)
}

// rangeClass says which ranges of the annex suit a board: those for the next
// power of two of members.
func rangeClass(members int) int { return bits.Len(uint(members - 1)) }
