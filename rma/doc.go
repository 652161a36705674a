// Package rma has the one-sided calls: a rank reads or changes another's memory, and
// that rank's program takes no part. It may be computing, or asleep.
//
// All ranks make a [Window] together, each with a part of its own. After that any
// of them may use any part:
//
//	counter, err := rma.New[int64](ctx, world, 1)
//	...
//	ticket, err := rma.Add(ctx, counter, 0, 0, 1) // rank 0's element 0
//
// On a host a call is a copy or arithmetic in place. Between hosts it is one round
// trip, which a goroutine of the target serves. There are no epochs, and no locks to take.
//
// # Order
//
// A call has taken effect when it returns, or when its request finishes. So a rank's
// calls take effect in order, and whoever hears from it afterwards sees them.
// [Window.Sync] gives that order to all ranks at once. Pending requests have no order.
//
// As with goroutines, an element must not be written by [Window.Put] or by a store
// while another rank uses it in any way. [Add], [CompareAndSwap] and [Accumulate] may
// meet each other freely; to read an element that they are changing, add 0. Under
// package commtest the race detector checks this.
//
// # Errors
//
// A call outside a part is [comm.ErrInvalid], and touches nothing. A call on a rank
// that has died is [comm.ErrPeerGone], and names it. Neither affects the other parts.
// A call whose context ends while it waits for another rank may still take effect,
// in whole or in part, but not after the next Sync. It has let go of its buffer.
//
// All calls but Sync and Close are safe from any number of goroutines.
package rma
