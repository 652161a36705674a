package engine

import (
	"math/bits"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/sys"
	"github.com/shmcomm/shmcomm/shm"
)

// The segment of a host with n ranks:
//
//	hostBlock                      one page
//	rankBlock, lane, lane, ...     n times, with min(n, maxLanes) lanes each
//	the world's board              see board.go
//
// A lane is a laneLock and a ring into that rank. The rank in place i on the
// host writes to lane i modulo the number of lanes, so up to maxLanes ranks
// have one each, and memory and polling stay bounded beyond that.
//
// All zeros is the starting state. Any change here needs a new handshake.Version.
const (
	maxLanes = 16
	pageSize = 4096
	lineSize = 128 // words with different writers sit this far apart

	rankBlockSize = 3*pageSize + transferSlots*lineSize
)

type hostBlock struct {
	// news changes after any rank's fate, or abortedBy, does.
	news      atomic.Uint32
	abortedBy atomic.Uint32 // one more than the place of the rank whose abort stands
	_         [lineSize - 8]byte
	annexEnd  atomic.Int64
	_         [lineSize - 8]byte
	fates     [job.MaxRanksPerHost]atomic.Uint32
}

const hostBlockSize = 2 * pageSize

type rankBlock struct {
	// A call that waits sleeps on napBell; the keeper sleeps on keeperBell.
	napBell, keeperBell shm.Doorbell
	_                   [lineSize - 8]byte
	// wantRoom holds the senders asleep until this rank drains its lanes.
	wantRoom placeSet
	slots    [transferSlots]transferSlot

	// Each of these is written once, before anything that makes a peer read it.
	identity processIdentity
	lastCall Call // on the world, when the rank left
	abort    abortNote

	extents annex.Directory
}

// processIdentity lets a peer prove that pid names this process to it, and
// that it may copy from it: it reads token at address.
type processIdentity struct {
	pid     int64
	address uintptr
	token   uint64
}

type abortNote struct {
	rank, length int32
	text         [maxNoteText]byte
}

// maxNoteText is how much of a cause reaches other ranks.
const maxNoteText = 2048

// laneLock lets the writers of a shared lane take turns.
type laneLock struct {
	holder   atomic.Uint32 // one more than its place
	position atomic.Uint64 // a shm.Position
}

// A placeSet is a set of ranks, by place on the host, to wake on some event.
// A sleeper arms its bell, adds itself and looks again; the other side makes
// the event and then calls wake.
type placeSet struct {
	occupied atomic.Uint32
	_        [lineSize - 4]byte
	words    [job.MaxRanksPerHost / 64]atomic.Uint64
}

func (s *placeSet) add(place int) {
	s.words[place/64].Or(1 << (place % 64))
	s.occupied.Store(1)
}

// wake empties the set and rings its members. It needs no lock.
func (s *placeSet) wake(local []*peer) {
	if s.occupied.Load() != 0 {
		s.ringAll(local)
	}
}

func (s *placeSet) ringAll(local []*peer) {
	s.occupied.Store(0)
	for i := range (len(local) + 63) / 64 {
		for word := s.words[i].Swap(0); word != 0; word &= word - 1 {
			if place := i*64 + bits.TrailingZeros64(word); place < len(local) {
				local[place].block.ring()
			}
		}
	}
}

// ring wakes whichever goroutine of the rank has declared sleep.
func (b *rankBlock) ring() {
	b.napBell.Ring()
	b.keeperBell.Ring()
}

// rouse also wakes the keeper of a rank that is not waiting for anything.
func (b *rankBlock) rouse() {
	b.napBell.Ring()
	b.keeperBell.Wake()
}

type layout struct {
	ranks, lanes int
	shape        shm.Shape
	stageSlot    int
}

func newLayout(ranks int, sizes Sizes) layout {
	lanes := min(ranks, maxLanes)
	shares := max(2, 1<<bits.Len(uint(lanes-1)))
	shape := shm.Shape{Records: min(256, 1024/shares), BodyBytes: sizes.LaneBytes / shares}
	return layout{ranks, lanes, shape, sizes.StageSlot}
}

// SegmentSize is the size of the segment of a host with that many ranks.
func SegmentSize(ranks int, sizes Sizes) int {
	l := newLayout(ranks, sizes)
	return l.rankOffset(ranks) + boardSize(ranks, l.stageSlot)
}

func (l layout) laneSize() int { return lineSize + l.shape.Size() }

func (l layout) rankOffset(place int) int {
	return hostBlockSize + place*annex.RoundUp(rankBlockSize+l.lanes*l.laneSize(), pageSize)
}

func (l layout) hostBlock(segment []byte) *hostBlock {
	return sys.At[hostBlock](segment[:hostBlockSize])
}

func (l layout) rankBlock(segment []byte, place int) *rankBlock {
	return sys.At[rankBlock](segment[l.rankOffset(place):][:rankBlockSize])
}

func (l layout) lane(segment []byte, receiver, sender int) (*laneLock, []byte) {
	lane := segment[l.rankOffset(receiver)+rankBlockSize+sender%l.lanes*l.laneSize():][:l.laneSize()]
	return sys.At[laneLock](lane), lane[lineSize:]
}

// shared reports whether another rank writes to the same lanes as sender.
func (l layout) shared(sender int) bool { return sender%l.lanes+l.lanes < l.ranks }

func (l layout) worldBoard(segment []byte) []byte { return segment[l.rankOffset(l.ranks):] }
