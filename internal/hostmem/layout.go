package hostmem

import (
	"math/bits"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/ring"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// The segment of a host with n ranks:
//
//	hostBlock
//	summary                      n times
//	rankBlock, lanes, pipe         n times, with min(n, maxLanes) lanes each
//	the world's board              see package board
//
// What every rank touches of every other lies together, in the first two parts.
// Spread among the lanes, it would cost each rank a page table for each few
// ranks, and the host n² of them.
//
// A lane is a laneLock and a ring into that rank. Up to maxLanes ranks have one
// each. Beyond that, so that memory and polling stay bounded, all begin on the
// first sharedLanes, and the rest go to the first ranks that send often.
//
// All zeros is the starting state. Any change here needs a new link.Version.
const (
	// LineSize is how far apart words with different writers sit.
	LineSize = 128
	// PageSize aligns the parts of the segment.
	PageSize = 4096

	maxLanes    = 16
	sharedLanes = 8

	hostBlockSize = 3*PageSize + cpuSlots*LineSize
	summarySize   = 2 * LineSize
	rankBlockSize = PageSize + Slots*LineSize
	laneLockSize  = 3 * LineSize
)

type hostBlock struct {
	// news changes after any rank's fate, or abortedBy, does.
	news      atomic.Uint32
	abortedBy atomic.Uint32 // one more than the local rank whose abort stands
	_         [LineSize - 8]byte
	annexEnd  atomic.Int64 // the first offset that nobody has claimed
	asleep    atomic.Int32 // how many ranks have only parked calls, or have gone
	_         [LineSize - 12]byte
	cpus      [cpuSlots]cpuWords
	fates     [job.MaxRanksPerHost]atomic.Uint32
	// These list the ranges that are free again.
	warmRanges  [RangeClasses][warmSpares]atomic.Int64
	spareRanges [RangeClasses][sharedSpares]atomic.Int64
}

// A summary is the part of a rank's memory that all the others touch.
type summary struct {
	bells Bells
	// lanesInUse has a bit for each lane into the rank, set before its first record.
	lanesInUse atomic.Uint32
	lanesGiven atomic.Uint32 // counts the requests for one that is not shared
	idleness   atomic.Int32  // 1 while it is counted as asleep, and idleForGood once it has gone
	_          [LineSize - 20]byte

	// Each of these is written once, before anything that makes a peer read it.
	process  processIdentity
	lastCall frame.Signature // on the world, when the rank left
}

// A rankBlock is the part that only those who talk to the rank touch.
type rankBlock struct {
	// wantRoom holds the senders asleep until this rank drains its lanes.
	wantRoom RankSet
	slots    [Slots]slotWords
	pipe     pipeWords
	abort    abortNote // written once, before abortedBy
	extents  annex.Directory
}

// processIdentity lets a peer prove that pid names this process to it, and
// that it may copy from it: it reads token at address.
type processIdentity struct {
	pid     int64
	address uintptr
	token   uint64
}

type abortNote struct {
	by, length int32
	text       [MaxCause]byte
}

// MaxCause is how many bytes of an error's text reach other ranks.
const MaxCause = 2048

// laneLock lets the writers of a shared lane take turns.
type laneLock struct {
	holder   atomic.Uint32 // one more than its local rank
	position atomic.Uint64 // a ring.Position
	_        [LineSize - 16]byte
	turned   RankSet // the writers that found the lock held
}

// A Part is a range of the segment.
type Part struct{ Offset, Size int }

// OwnPart is what of the segment a rank uses most: its block, the lanes into it and its pipe.
func OwnPart(rank, ranks, laneBytes int) Part {
	l := newLayout(ranks, laneBytes)
	return Part{l.rankOffset(rank), l.rankOffset(rank+1) - l.rankOffset(rank)}
}

type layout struct {
	ranks, lanes int
	shape        ring.Shape
	pipeSize     int
}

func newLayout(ranks, laneBytes int) layout {
	lanes := min(ranks, maxLanes)
	shares := max(2, 1<<bits.Len(uint(lanes-1)))
	shape := ring.Shape{Records: min(256, 1024/shares), BodyBytes: laneBytes / shares}
	return layout{ranks, lanes, shape, pipeBuffers * annex.RoundUp(laneBytes/pipeShare, LineSize)}
}

// Size is how much of the segment comes before the world's board. The bodies of
// all the lanes into one rank together take laneBytes.
func Size(ranks, laneBytes int) int { return newLayout(ranks, laneBytes).rankOffset(ranks) }

func (l layout) laneSize() int { return laneLockSize + l.shape.Size() }

func (l layout) rankOffset(rank int) int {
	first := hostBlockSize + annex.RoundUp(l.ranks*summarySize, PageSize)
	return first + rank*annex.RoundUp(rankBlockSize+l.lanes*l.laneSize()+l.pipeSize, PageSize)
}

func (l layout) pipe(segment []byte, rank int) []byte {
	return segment[l.rankOffset(rank+1)-l.pipeSize:][:l.pipeSize]
}

func (l layout) summary(segment []byte, rank int) *summary {
	return sys.At[summary](segment[hostBlockSize+rank*summarySize:][:summarySize])
}

func (l layout) rankBlock(segment []byte, rank int) *rankBlock {
	return sys.At[rankBlock](segment[l.rankOffset(rank):][:rankBlockSize])
}

func (l layout) lane(segment []byte, receiver, index int) (lock *laneLock, memory []byte) {
	lane := segment[l.rankOffset(receiver)+rankBlockSize+index*l.laneSize():][:l.laneSize()]
	return sys.At[laneLock](lane[:laneLockSize]), lane[laneLockSize:]
}
