package measure

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

func TestTheMixChangesAtEveryStep(t *testing.T) {
	const ranks = 5
	ops, sizes, roots := map[*Operation]bool{}, map[int]bool{}, map[int]bool{}
	for limit := 1000; limit < 1e7; limit *= 3 {
		steps, err := drawSteps(limit, ranks)
		if again, _ := drawSteps(limit, ranks); err != nil || !slices.Equal(steps, again) {
			t.Fatalf("%d bytes: drew %v and then %v, %v", limit, steps, again, err)
		}
		for i, s := range steps {
			if i > 0 && s.op == steps[i-1].op || s.op.BufferSize(s.bytes, ranks) > limit {
				t.Errorf("%d bytes: step %d is %s of %d", limit, i, s.op.Name, s.bytes)
			}
			ops[s.op], sizes[s.bytes], roots[s.root] = true, true, true
		}
	}
	if len(ops) != len(mixed) || len(sizes) < mixSteps || len(roots) != ranks {
		t.Errorf("%d operations, %d sizes and %d roots were drawn", len(ops), len(sizes), len(roots))
	}
}

// A check of the first part alone would pass a call that lost the others.
func TestEveryPartIsChecked(t *testing.T) {
	for _, name := range []string{"waitany", "test", "inflight"} {
		onRanks(t, "AA", func(ctx context.Context, c *comm.Comm) error {
			r := &rank{ctx: ctx, world: c, self: c.Rank(), size: c.Size()}
			trial, err := r.begin(spec.Case{Op: name, Bytes: 16})
			if err != nil {
				return err
			}
			if err := trial.call(trial); err != nil {
				return err
			}
			trial.dst[inFlight*16-1]++
			if err := trial.op.check(trial); err == nil || !strings.Contains(err.Error(), "wrong result") {
				t.Errorf("%s: with its last byte wrong, the check gave %v", name, err)
			}
			return nil
		})
	}
}
