// Package comm joins a parallel job and passes messages between its ranks.
//
// A job is one program run several times at once, usually by shmrun. Each copy
// is a rank, and all of them together are the communicator called the world:
//
//	func main() {
//		comm.Main(func(ctx context.Context, world *comm.Comm) error {
//			if world.Rank() == 1 {
//				return comm.Send(ctx, world, []float64{3.14}, 0, 0)
//			}
//			...
//		})
//	}
//
// Run without a launcher, a program is a world of one. Package coll has the
// calls that all ranks make together, and package commtest runs ranks in a test.
//
// # Messages
//
// [Send] and [Recv] move slices of pointer-free elements, as bytes.
// [SendValue] and [RecvValue] move any one value. Destination comes before
// source, as in copy. Both sides must use types of the same structure.
// That includes the names of fields, but not the name of the type itself.
// [Register] and [RegisterCodec] let further types travel.
//
// A receive takes the oldest message with the source and tag that it names.
// Messages from one rank on one communicator match in the order sent. If one
// is lost with its sender, the receive that matches it fails. All these calls are
// safe from any number of goroutines.
//
// # Contexts
//
// A call looks at its context only while it waits. A cancelled receive that
// has matched nothing leaves the communicator usable; one whose message is
// already arriving finishes. A cancelled send returns the context's error if
// none of the message is delivered, and nil if all of it will be. Once a call
// has returned, no other rank writes to its buffer.
package comm
