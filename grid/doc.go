// Package grid divides an array of 1 to 8 axes among ranks, in blocks.
//
// A [Grid] says which rank owns each cell. A [Field] holds a value for each cell of
// this rank's block, inside a border of ghost cells, which [Field.Exchange] fills
// with their owners' values:
//
//	g, err := grid.New(ctx, world, grid.Config{Shape: []int{512, 512}})
//	u, err := grid.NewField[float64](g, 1)
//	err = u.Exchange(ctx, grid.Faces)
//	i := u.Index(y, x)
//	around := u.Data[i-1] + u.Data[i+1] + u.Data[i-u.Stride[0]] + u.Data[i+u.Stride[0]]
//	err = u.WriteFile(ctx, "u.npy")
//
// The last axis varies fastest, for cells and for ranks. [Copy] moves a field to
// another layout, and package checkpoint saves several together.
//
// # Calls that all ranks make
//
// Those that take a context, and [Field.Iexchange], are collectives on the grid's own
// communicator. All ranks make them in one order, one at a time, even ranks whose
// blocks are empty. Ranks that disagree get [comm.ErrMismatch].
//
// An exchange, a reduction or a copy that fails, or whose context ends, breaks the grid on
// every rank. A file that cannot be written or read is the same error on all of
// them, and the grid stays usable.
package grid
