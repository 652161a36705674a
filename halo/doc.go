// Package halo moves values that are attached to global IDs: the nodes of a mesh, the
// vertices of a graph, or the rows of a sparse matrix.
//
// Each rank lists the IDs that it owns, and the ghosts: those whose values it needs. [New]
// finds the owners once. Then [Update] gives each ghost its owner's value, and [Reduce]
// adds the ghosts' values to their owners':
//
//	p, err := halo.New(ctx, world, ownedIDs, ghostIDs)
//	x := make([]float64, len(ownedIDs)+len(ghostIDs))
//	owned, ghosts := x[:len(ownedIDs)], x[len(ownedIDs):]
//	err = halo.Update(ctx, p, ghosts, owned)
//	err = halo.Reduce(ctx, p, owned, ghosts, coll.Sum)
//
// # Calls that all ranks make
//
// Updates and reductions are collectives on the plan's own communicator. All ranks make them
// in one order, one at a time, even ranks with no IDs. Ranks that disagree get [comm.ErrMismatch].
// But a rank sends only to those that need its values, and waits only for those whose values it needs.
//
// One that fails, or whose context ends, breaks the plan on every rank. A rank that had
// all that it needed by then learns so in a later call.
package halo
