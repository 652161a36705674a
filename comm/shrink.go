package comm

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/derive"
)

// Shrink is a collective among c's living ranks that makes a communicator of them, in
// their old order. All get the same members, whoever dies meanwhile. Ranks that have left,
// or closed c, count as dead. One that dies during the call may be in the result, whose
// calls then fail with [ErrPeerGone]: shrink that in turn.
//
// It first makes present and future calls fail with [ErrPeerGone], on every rank, on c and on
// all that was made from it, such as by Dup or Split, grids, halo plans and windows. So nobody
// waits for a rank that has moved on. Those must still be closed. It works on a broken c, and
// with no death at all. The result is not made from c in that sense, and outlives c.Close
// unless c is the world.
//
// The call that failed before it may have succeeded on other ranks. So gather where each
// survivor stands before going on, and end the job with a barrier, as the example does.
//
// If ctx ends on one rank, Shrink fails on the others too, once all have called it, unless
// that rank has called it again, or closed c, by then. But as with any collective, some
// may have finished, and their result is broken. So a rank whose Shrink has failed should
// close c: a second call would wait for those.
func (c *Comm) Shrink(ctx context.Context) (*Comm, error) {
	shrunk, err := derive.Shrink(ctx, (*collective.Comm)(c))
	return (*Comm)(shrunk), c.wrap("Shrink", NoRank, err)
}
