package compare

import (
	"math"
	"slices"

	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

// state is how far apart two bound ranks' CPUs are. A hypervisor may change it at
// any moment, and with it every time severalfold, so only like is compared with like.
type state string

const (
	anywhere state = "" // not measured, or the machine has one state
	near     state = "near"
	far      state = "far"
)

// stateGap is the least factor between the typical readings of two states.
const stateGap = 2

// boundary returns the reading that parts near from far, or zero if the readings
// form one group. They are cut where the groups' logarithms differ most (Otsu's
// method), so no figure of any one machine is built in.
func boundary(readings []float64) float64 {
	sorted, total := slices.Sorted(slices.Values(readings)), 0.0
	for _, reading := range sorted {
		total += math.Log(reading)
	}
	cut, best, sum := 0, 0.0, 0.0
	for i := 1; i < len(sorted); i++ {
		sum += math.Log(sorted[i-1])
		below, above := float64(i), float64(len(sorted)-i)
		gap := (total-sum)/above - sum/below
		if variance := below * above * gap * gap; variance > best {
			cut, best = i, variance
		}
	}
	if cut == 0 {
		return 0
	}
	low, high := spec.Median(sorted[:cut]), spec.Median(sorted[cut:])
	if high < stateGap*low {
		return 0
	}
	return math.Sqrt(low * high)
}

// sample is one contender's figure for one row in one launch, in nanoseconds.
type sample struct {
	figure        float64
	before, after float64 // readings of the cache line; zero if none were taken
}

// state also reports whether the two readings agree on it.
func (s sample) state(boundary float64) (_ state, steady bool) {
	switch {
	case boundary == 0 || s.before == 0:
		return anywhere, true
	case s.before > boundary:
		return far, s.after > boundary
	}
	return near, s.after <= boundary
}
