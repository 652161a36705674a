package compare

import (
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/shmcomm/shmcomm/internal/launch/bench/measure"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

// The calls that are compared. Each is an operation both in measure and in the twin.
var (
	// pairCalls keep only two ranks busy.
	pairCalls = strings.Fields("latency wildcard window")
	// groupCalls keep every rank busy.
	groupCalls = strings.Fields(`sendrecv halo waitany test probe anysource
		barrier bcast reduce allreduce reducescatter gather scatter allgather allgatherv alltoall alltoallv
		allreducevalue bcastvalue split iallreduce ibcast inflight mix`)
	// variants differ from one of those only within a rank, so one setting is enough.
	variants      = strings.Fields("facefast faceslow inplace")
	oneSidedCalls = strings.Fields("put get add")
)

// Sizes are drawn, so that nobody can choose the ones that suit a library, or tune it for them.
const (
	smallest = 8 // bytes; every size is a multiple of it
	bands    = 3 // small, middling and large
)

// maxBuffers limits the larger buffers of all ranks together. It also keeps MPI's counts within an int.
const maxBuffers = spec.GiB

// row is one call at one size.
type row struct {
	call  string
	bytes int
}

// makeRows gives each of the setting's calls the sizes, or drawn ones if there are none.
func (s setting) makeRows(seed uint64, sizes []int) ([]row, error) {
	if s.wholeLaunch {
		return []row{{call: "launch"}}, nil
	}
	var rows []row
	for _, call := range s.calls {
		op, err := measure.Find(call)
		if err != nil {
			return nil, err
		}
		chosen := sizes
		if chosen == nil {
			chosen = s.draw(op, seed)
		}
		for _, size := range chosen {
			rows = append(rows, row{call, op.Fit(size)})
		}
	}
	return slices.Compact(rows), nil
}

// draw cuts the sizes that fit the setting's buffers into bands of equal ratio, and takes
// one from each. A call has a generator of its own, so its sizes do not depend on the other rows.
func (s setting) draw(op *measure.Operation, seed uint64) []int {
	largest := s.buffer
	for largest > smallest && op.BufferSize(op.Fit(largest), s.ranks) > s.buffer {
		largest /= 2
	}
	name := fnv.New64a()
	name.Write([]byte(s.name + "/" + op.Name))
	random := rand.New(rand.NewPCG(seed, name.Sum64()))
	sizes := make([]int, bands)
	for band := range sizes {
		sizes[band] = smallest * int(math.Pow(float64(largest/smallest), (float64(band)+random.Float64())/bands))
	}
	return sizes
}

// checkRows refuses sizes that were asked for and are too many or too large for one launch.
func (s setting) checkRows() error {
	if len(s.rows) > spec.MaxCases {
		return fmt.Errorf("%s/ has more than %d rows", s.name, spec.MaxCases)
	}
	for _, r := range s.rows {
		if op, err := measure.Find(r.call); err == nil && op.BufferSize(r.bytes, s.ranks) > maxBuffers/s.ranks {
			return fmt.Errorf("%s needs buffers of more than %s over its ranks", s.rowName(r), spec.FormatSize(maxBuffers))
		}
	}
	return nil
}

// rowName is what patterns are matched with, such as "bound/bcast/1096B".
func (s setting) rowName(r row) string {
	if r.bytes == 0 {
		return s.name + "/" + r.call
	}
	return s.name + "/" + r.call + "/" + strconv.Itoa(r.bytes) + "B"
}

// method makes the call as programs do: on new data, and with a root that moves on.
// Lockstep keeps the rewrite out of the time. But a small call is too quick for the clock, and
// a barrier before each would hide the waits for a CPU or a link, so all those go in batches.
func (s setting) method(r row) spec.Case {
	lockstep := r.bytes >= spec.KiB && !s.crowded && !s.networked()
	return spec.Case{Op: r.call, Bytes: r.bytes, Rewrite: true, Rotate: true, Lockstep: lockstep, Alloc: s.alloc}
}
