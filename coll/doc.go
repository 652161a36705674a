// Package coll has the collectives: calls that every rank of a communicator
// makes together, in the same order.
//
//	total, err := coll.AllreduceValue(ctx, world, mine, coll.Sum)
//
// They come in three forms. The plain form, such as [Gather], takes slices of
// pointer-free elements, of the same length on every rank. The uneven form,
// such as [Gatherv], takes one slice for each rank. The value form, such as
// [GatherValue], takes one value of any type, as [comm.SendValue] does.
//
// Destination comes before source, as in copy. An argument that matters only
// at the root may be nil elsewhere. The same slice may be dst and src in
// reductions, scans and all-to-alls, and a rank's own block of the larger
// buffer may be the smaller one in gathers and scatters. Other overlap with a
// slice that is written is [comm.ErrInvalid].
//
// # Checks
//
// A call succeeds only if every rank whose data it used made the same call,
// with the same type, count, operator and root. Otherwise the error is
// [comm.ErrMismatch] and shows both calls. A collective that fails or is
// cancelled on one rank breaks that communicator on all of them.
//
// One goroutine at a time makes a communicator's calls. For more, use [comm.Comm.Dup].
//
// # Overlap
//
// [Ibarrier], [Ibcast], [Ireduce], [Iallreduce], [IreduceScatter], [Iallgather] and
// [Ialltoall] return a [comm.Request] at once, and [Start] does that for any other
// collectives. Each takes its turn in the communicator's order when it is called, moves
// on while the program computes, and gives the blocking call's bits. If one rank starts
// a call, all must: Iallreduce does not match Allreduce.
//
// Any number may be pending. Up to eight in a row run at once, and may finish in any
// order, but those whose longest buffer is over 8 KiB take turns. A Start runs alone,
// and a blocking call queues behind them all.
//
// Nothing withdraws one: not Cancel, nor the end of a waiting call's context.
//
// # Floating point
//
// Every rank gets the same bits, and so does every run with the same count,
// placement of ranks on hosts, release and architecture. [SumInOrder] gives
// the same bits under any placement.
package coll
