package promises

import (
	"fmt"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
)

// In the calls that differ, ranks 0 and 1 both only send, so neither can notice until later.
func TestMismatchNamesTheFirstCallThatDiffered(t *testing.T) {
	for _, layout := range []string{"AA", "AB", "AAAA", "AABB", "ABCD"} {
		for _, calls := range []struct{ agreeing, differing int }{{0, 1}, {100, 1}, {5, 3}} {
			t.Run(fmt.Sprintf("%s/%d-agree-%d-differ", layout, calls.agreeing, calls.differing), func(t *testing.T) {
				t.Parallel()
				asGoroutines(t, layout, func(r *rank) {
					c := r.dup()
					for range calls.agreeing {
						ok(coll.Barrier(r.ctx, c))
					}
					r.barrier()
					fails(r.disagree(c, calls.differing), comm.ErrMismatch,
						fmt.Sprintf("disagree at collective %d of", calls.agreeing+1), "rank 0 called Scatter(", "called Bcast(")
				})
			})
		}
	}
}

// disagree returns the first error.
func (r *rank) disagree(c *comm.Comm, times int) error {
	one, all := make([]int, 1), make([]int, c.Size())
	for range times {
		var err error
		if r.id == 0 {
			err = coll.Scatter(r.ctx, c, one, all, 0)
		} else {
			err = coll.Bcast(r.ctx, c, one, 1)
		}
		if err != nil {
			return err
		}
	}
	if err := coll.Bcast(r.ctx, c, one, 0); err != nil {
		return err
	}
	return coll.Gather(r.ctx, c, all, one, 0)
}
