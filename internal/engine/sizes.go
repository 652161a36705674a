package engine

// MaxGroups is how many communicators a rank may have open. Each is a mapping,
// and Linux allows a process 65,530 of those.
const MaxGroups = 16384

// Sizes holds every threshold of the transports. Tests shrink them so that
// small inputs reach every path. All ranks of a job must use the same.
type Sizes struct {
	LaneBytes int // the bodies of all the lanes into one rank together
	StageSlot int // what one post on a board can hold

	// A message up to the eager size is sent at once, while the budget lasts.
	// Any other is offered, and moves when its receive has matched.
	EagerLocal  int
	EagerRemote int
	Budget      int // unmatched eager bytes from one sender, for one kind of traffic

	Chunk int // of an offered message that goes through a lane or a socket; at most tcp.MaxBody
	Help  int // from this size the sender shares the work of a single copy
	Piece int // the most that one step of a single copy moves
}

// messageOverhead is what an eager message costs of the budget, beyond its bytes.
const messageOverhead = 256

// An offered message goes through a lane in about laneChunks parts.
const laneChunks, smallestLaneChunk = 4, 16 << 10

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

// creditStep is how much budget a receiver gathers before it gives it back.
func (s *Sizes) creditStep() int { return s.Budget / 64 }
