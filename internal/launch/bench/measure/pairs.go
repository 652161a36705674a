package measure

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/launch/bench/child"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

// Pairs moves two ranks to each pair of CPUs in turn, and there times a cache line
// and an 8-byte latency. Rank 0 writes a spec.Timing a pair to out. linePath is the file of spec.LineFlag.
func Pairs(ctx context.Context, world *comm.Comm, pairs [][2]int, budget time.Duration, linePath string, out io.Writer) (err error) {
	r := &rank{ctx: ctx, world: world, self: world.Rank(), size: world.Size()}
	if r.line, err = r.openLine(linePath); err != nil {
		return err
	}
	defer r.line.close()
	t, err := r.begin(spec.Case{Op: "latency", Bytes: wordSize, Budget: budget, Tail: true})
	if err != nil {
		return err
	}
	lines := json.NewEncoder(out)
	for _, pair := range pairs {
		// A pass begins with a barrier, so nothing is timed until both have moved.
		err := child.Confined([]int{pair[r.self]}, func() error {
			timing, err := t.pass()
			if err != nil || r.self != 0 {
				return err
			}
			return lines.Encode(timing)
		})
		if err != nil {
			return fmt.Errorf("on CPUs %d and %d: %w", pair[0], pair[1], err)
		}
	}
	return t.end()
}

// PairCost is about the longest that Pairs spends on a pair, on a quiet machine.
func PairCost(budget time.Duration) time.Duration {
	const slowLine, move = 500 * time.Nanosecond, time.Millisecond // between sockets; to a sleeping CPU
	// The warm-up and the timed calls may each run over by a block, and the first block counts for neither.
	calls := budget + budget/warmupShare + 3*budget/blocksInBudget
	counting := budget / 4 // of the samples, between blocks
	readings := 2 + budget/lineInterval
	return move + calls + counting + readings*bursts*2*tripsInBurst*slowLine
}
