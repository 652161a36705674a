package shm

import (
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/ring"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A connection's segment is two pipes, the first from the dialler and the second to it:
//
//	signals, 128 bytes | a ring
//
// Each record is some bytes of the stream, and has no head. So a writer that dies in the
// middle of one leaves nothing half-written. Any change here needs a new connVersion.
//
// The peer can write anything anywhere. The ring keeps every index within bounds, and a
// false signal can only end or stall the stream, as the peer could anyway.
var pipeShape = ring.Shape{Records: 128, BodyBytes: 256 << 10}

const (
	signalsSize = 128
	// pieceSize cuts a long write, so that the reader copies one part while the writer copies the next.
	pieceSize = 32 << 10
)

var (
	pipeSize = signalsSize + pipeShape.Size()
	connSize = 2 * pipeSize
)

// signals are seldom written, so looking at them costs nothing.
type signals struct{ reader, writer endSignals }

type endSignals struct {
	// rest is set to asleep before an end's last look. The other end publishes, then
	// changes it to waking and sends a byte. The end itself sets it back once it runs.
	rest atomic.Uint32
	// done says that an end has closed. A writer sets it after its last record.
	done atomic.Bool
}

const (
	awake uint32 = iota
	asleep
	waking
)

// layPipe returns the signals and the ring's memory of one of a segment's pipes.
func layPipe(segment *Segment, index int) (*signals, []byte) {
	memory := segment.Bytes()[index*pipeSize:][:pipeSize]
	return sys.At[signals](memory), memory[signalsSize:]
}
