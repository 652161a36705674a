package engine

import "github.com/shmcomm/shmcomm/internal/match"

// Sizes holds every threshold of the transports. Tests shrink them so that
// small inputs reach every path. All ranks of a job must use the same.
type Sizes struct {
	LaneBytes int // the bodies of all the lanes into one rank together; its pipe is in proportion
	StageSlot int // what one post on a board can hold

	// A message up to the eager size goes at once, while credits last. Any other is a transfer.
	EagerLocal  int
	EagerRemote int
	Credits     int // unmatched eager bytes from one sender, for one kind of traffic

	Chunk int // the longest on a link, and what a transfer sends before the next has its turn
	Piece int // the most that one step of a single copy moves
}

// DefaultSizes were chosen by measurement on AMD EPYC processors.
var DefaultSizes = Sizes{
	LaneBytes:   512 << 10,
	StageSlot:   128 << 10,
	EagerLocal:  128 << 10,
	EagerRemote: 128 << 10,
	Credits:     66 << 20, // 64 MiB, and what creditStep may hold back
	Chunk:       1 << 20,
	Piece:       512 << 10,
}

const (
	// promisedEager is the size up to which users may count on all the credits.
	promisedEager = 4 << 10
	// longestInLane is the longest body that goes in a lane. Longer ones would pass
	// through so much of its memory that they would not stay in the cache.
	longestInLane = 16 << 10
	// A transfer through the pipe is cut into this many chunks, so that the two copies overlap,
	// unless they would be shorter than smallestChunk or longer than a buffer.
	pipeChunks    = 4
	smallestChunk = 16 << 10
	// senderPasses is how many passes a receiver gives the sender to start waiting, before it copies alone.
	senderPasses = 64
)

// affords reports whether a sender that owes so much may send size bytes ahead of their receive.
// The receiver's allocator rounds a larger message up by as much as a quarter, so
// those may use only three quarters of the credits.
func (s *Sizes) affords(owed, size int) bool {
	credits := s.Credits
	if size > promisedEager {
		credits -= credits / 4
	}
	return owed+size+match.Overhead <= credits
}

// creditStep is how much credit a receiver gathers before it gives it back.
func (s *Sizes) creditStep() int { return s.Credits >> 6 }
