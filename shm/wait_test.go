package shm

import (
	"slices"
	"testing"
	"time"
)

func TestAPeersWakingDoesNotCountAgainstASpin(t *testing.T) {
	const step = 10 * time.Microsecond
	for wakes, want := range map[time.Duration]time.Duration{
		0:                      yieldLimit,
		200 * time.Microsecond: 200*time.Microsecond + yieldLimit,
		time.Hour:              wakeLimit + yieldLimit,
	} {
		w, spun := wait{half: new(half)}, time.Duration(0)
		for w.mayGoOn(spun+step, spun < wakes) {
			spun += step
		}
		if spun != want {
			t.Errorf("with a peer that wakes in %v, it spun for %v; want %v", wakes, spun, want)
		}
	}
}

func TestOnlyRepeatedLossesOfTheCPUStopTheSpinning(t *testing.T) {
	h := new(half)
	lose := func() int {
		if (&wait{half: h}).mayGoOn(2*lostSlice, false) {
			t.Error("it spins on after a lost time slice")
		}
		return h.skips
	}
	if got, want := []int{lose(), lose(), lose(), lose()}, []int{0, 4 * lossMemory, maxLossSkips, maxLossSkips}; !slices.Equal(got, want) {
		t.Errorf("it skips %v spins; want %v", got, want)
	}
	for range maxLossSkips + lossMemory {
		(&wait{half: h, pauses: 1}).succeeded()
	}
	if skips := lose(); skips != 0 {
		t.Errorf("after spins that paid, one loss has it skip %d", skips)
	}
}
