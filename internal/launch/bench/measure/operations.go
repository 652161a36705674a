package measure

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

// Operation is something that can be timed.
type Operation struct {
	Name string
	// Pairwise operations are messages between two ranks, and not collectives.
	Pairwise bool
	// OneHost operations need their ranks on one machine, so no group has them.
	OneHost bool
	// RunsAhead says that a rank may finish a call before others begin it. Calls
	// back to back would then overlap, so they must be timed in lockstep.
	RunsAhead bool

	dataless         bool
	oneWord          bool // the data is one number, whatever size is asked for
	sums             bool // the data is float64s to add, and not bytes to move
	wideSrc, wideDst bool // the buffer holds a block for every rank
	parts            int  // blocks in both buffers, if more than one: one for each request
	windowed         bool // dst holds a block for each message of a window
	cubic            bool // a cube stands in for the buffers

	call    func(*trial) error // if it is the same on every rank
	prepare func(*trial) error // otherwise, this gives each rank its part
	rewrite func(*trial)       // if its data is of another kind than the rest
	check   func(*trial) error // of the last call, if a rewrite came before it
}

// Operations lists everything that can be timed.
var Operations = slices.Concat(pairwise, neighbourly, requested, faces, irregular, oneSided, conns, collectives, narrow, values)

// Find looks an operation up by name.
func Find(name string) (*Operation, error) {
	for _, op := range Operations {
		if strings.EqualFold(op.Name, name) {
			return op, nil
		}
	}
	return nil, fmt.Errorf("no benchmark is called %q", name)
}

// Fit returns the size nearest above bytes that the operation can work on, or its only size.
func (op *Operation) Fit(bytes int) int {
	switch {
	case op.dataless:
		return 0
	case op.oneWord:
		return wordSize
	case op.cubic:
		return edgeOf(bytes) * edgeOf(bytes) * wordSize
	case op.sums:
		return (bytes + wordSize - 1) / wordSize * wordSize
	}
	return bytes
}

// Admits says why the operation cannot run at this size on this many ranks.
func (op *Operation) Admits(bytes, ranks int) error {
	switch {
	case op.Pairwise && ranks < 2:
		return fmt.Errorf("%s needs at least 2 ranks", op.Name)
	case op.Fit(bytes) != bytes:
		return fmt.Errorf("%s cannot work on %s", op.Name, spec.FormatSize(bytes))
	case int64(op.BufferSize(bytes, ranks)) > spec.MaxBytes:
		return fmt.Errorf("%s of %s on %d ranks needs a buffer above the limit of %d GiB",
			op.Name, spec.FormatSize(bytes), ranks, spec.MaxBytes/spec.GiB)
	}
	return nil
}

// BufferSize is the length of the larger of a rank's two buffers, or of its cube.
func (op *Operation) BufferSize(bytes, ranks int) int {
	if op.cubic {
		side := edgeOf(bytes) + 2
		return side * side * side * wordSize
	}
	src, dst := op.lengths(bytes, ranks)
	return max(src, dst)
}

func (op *Operation) lengths(bytes, ranks int) (src, dst int) {
	if op.cubic {
		return 0, 0
	}
	src, dst = bytes, bytes
	if op.parts > 0 {
		return op.parts * bytes, op.parts * bytes
	}
	if op.windowed {
		dst *= window
	}
	if op.wideSrc {
		src *= ranks
	}
	if op.wideDst {
		dst *= ranks
	}
	return src, dst
}
