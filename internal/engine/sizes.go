package engine

import "time"

// MaxGroups is how many communicators a rank may have open. Each is a mapping,
// and Linux allows a process 65,530 of those.
const MaxGroups = 16384

// Sizes holds every threshold of the transports. Tests shrink them so that
// small inputs reach every path. All ranks of a job must use the same.
type Sizes struct {
	LaneBytes int // the bodies of all the lanes into one rank together; its trays are in proportion
	StageSlot int // what one post on a board can hold

	// A message up to the eager size is sent at once, while the budget lasts.
	// Any other is offered, and moves when its receive has matched.
	EagerLocal  int
	EagerRemote int
	Budget      int // unmatched eager bytes from one sender, for one kind of traffic

	Chunk int // what a stream sends before the next has its turn; at most link.MaxBody
	Help  int // from this size the sender shares the work of a single copy
	Piece int // the most that one step of a single copy moves
}

// DefaultSizes are the measured best on the hardware in docs/performance.md.
var DefaultSizes = Sizes{
	LaneBytes:   512 << 10,
	StageSlot:   128 << 10,
	EagerLocal:  96 << 10,
	EagerRemote: 128 << 10,
	Budget:      66 << 20, // 64 MiB, and what creditStep may hold back
	Chunk:       1 << 20,
	Help:        64 << 10,
	Piece:       512 << 10,
}

const (
	// messageOverhead is what an eager message costs of the budget, beyond its bytes.
	messageOverhead = 256
	// promisedEager is the size up to which users may count on the whole budget.
	promisedEager = 4 << 10

	// A stream goes through a lane in about laneChunks parts, so that the two
	// ranks copy at the same time.
	laneChunks, smallestLaneChunk = 4, 16 << 10
)

// affords reports whether a sender that owes so much may send size bytes eagerly.
// The receiver's allocator rounds a larger message up by as much as a quarter,
// so those may use only three quarters of the budget.
func (s *Sizes) affords(owed, size int) bool {
	budget := s.Budget
	if size > promisedEager {
		budget -= budget / 4
	}
	return owed+size+messageOverhead <= budget
}

// creditStep is how much budget a receiver gathers before it gives it back.
func (s *Sizes) creditStep() int { return s.Budget >> 6 }

// aheadWindow is how much of the budget segments that are sent ahead may use. By
// default that is 8 MiB, more than Linux keeps in flight on one connection.
func (s *Sizes) aheadWindow() int { return s.Budget >> 3 }

// Timing says how long a call stays in each stage of waiting; see wait.go.
type Timing struct {
	Yield     time.Duration // it yields until it has been idle this long
	Nap       time.Duration // and naps until this long
	NapLength time.Duration // of one nap; bounds how late a cancelled context is seen
	Stall     time.Duration // after this long it asks what has become of its peer
	Tick      time.Duration // how often a timer looks at the lanes, while calls keep being made
	LazyTick  time.Duration // the same, while nobody can be waiting for that
	BurstGap  time.Duration // the longest pause between sends that share a write; see burst.go
	// Patience is how long a cancelled call waits for a peer that does nothing.
	Patience time.Duration
	// Recheck has a sleeping keeper look round whenever its system call times out.
	// No wake-up depends on that: it only turns a lost one into a delay.
	Recheck bool
}

// DefaultTiming is what real jobs use.
var DefaultTiming = Timing{
	Yield:     time.Millisecond,
	Nap:       5 * time.Millisecond,
	NapLength: 2 * time.Millisecond,
	Stall:     20 * time.Millisecond,
	Tick:      2 * time.Millisecond,
	LazyTick:  20 * time.Millisecond,
	BurstGap:  25 * time.Microsecond,
	Patience:  250 * time.Millisecond,
	Recheck:   true,
}

// UntimedWaits is for tests. Calls park at once, and no timer looks on a parked
// call's behalf, so a lost wake-up is a hang. Even slow calls make bursts.
var UntimedWaits = Timing{Tick: DefaultTiming.Tick, BurstGap: time.Millisecond, Patience: DefaultTiming.Patience}
