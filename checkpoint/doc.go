// Package checkpoint saves a job's state in a folder, so that a later job can go on
// from there, on any number of ranks:
//
//	step := 0
//	items := []checkpoint.Item{checkpoint.Field("u", u), checkpoint.Value("step", &step)}
//	if err := checkpoint.Load(ctx, world, dir, items...); err != nil && !errors.Is(err, fs.ErrNotExist) {
//		return err
//	}
//	for step < steps {
//		...
//		if step++; step%1000 == 0 {
//			err = checkpoint.Save(ctx, world, dir, items...)
//		}
//	}
//
// The folder must be on a file system that all ranks see, which is checked. It holds a .npy
// file for each field, slice or list of rows, and a JSON manifest. docs/checkpoint.md defines the format, which
// later releases will go on reading.
//
// [Save] and [Load] are collectives. All ranks give the same folder and items of the
// same names, in any order. A failure on one rank is the same error on all, and the
// communicator stays usable.
package checkpoint
