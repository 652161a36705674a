package jobtest

import (
	"math"
	"testing"
)

// LeastAllocations runs round so many times, which must be even, and returns the fewest allocations that the
// process made in one. Queues grow and waits that stall allocate as timing has it, so the mean depends on the machine.
func LeastAllocations(rounds int, round func()) int {
	least := math.MaxInt
	for range rounds / 2 {
		least = min(least, int(testing.AllocsPerRun(1, round))) // which warms up with another
	}
	return least
}
