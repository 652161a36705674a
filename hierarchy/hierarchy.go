// Package hierarchy shows a communicator as two levels: the ranks within each
// host, which share memory, and one rank of each host, between which runs TCP.
//
// Package coll already works in two levels wherever that is faster, so most
// programs do not need this one. It is for work that is done once a host, such
// as reading a file, and for comparing algorithms.
package hierarchy

import (
	"context"
	"errors"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/levels"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/reduce"
	"github.com/shmcomm/shmcomm/internal/sys"
)

var (
	allreduceKind = collective.Declare(collective.Kind{Name: "hierarchy.Allreduce", Reduces: true, ForValues: "coll.AllreduceValue"})
	bcastKind     = collective.Declare(collective.Kind{Name: "hierarchy.Bcast", Rooted: true, ForValues: "coll.BcastValue"})
	splitHelper   = collective.DeclareHelper(10, "hierarchy.Split")
)

// Levels are the two communicators that Split makes. Both keep the order of ranks.
type Levels struct {
	// Within holds the ranks on this rank's host.
	Within *comm.Comm
	// Between holds the lowest rank of each host. It is nil on the others.
	Between *comm.Comm
}

// Split is a collective that divides c by host. Ranks are on one host when
// they share a segment, whatever their hosts are called.
func Split(ctx context.Context, c *comm.Comm) (Levels, error) {
	// These are the teams in which collectives run: each host's, and that of their speakers.
	host := 0
	if c != nil {
		host = (*collective.Comm)(c).Topology().Host
	}
	ctx = splitHelper.Within(ctx)
	within, err := c.Split(ctx, host, 0)
	if err != nil {
		return Levels{}, err
	}
	between, err := c.Split(ctx, -within.Rank(), 0)
	if err != nil {
		return Levels{}, errors.Join(err, within.Close())
	}
	return Levels{within, between}, nil
}

// Close closes both levels.
func (l Levels) Close() error { return errors.Join(l.Within.Close(), l.Between.Close()) }

// Allreduce is [coll.Allreduce] in two levels: it reduces within each host,
// exchanges between hosts and broadcasts within, a segment at a time so that
// the stages overlap.
//
// Where that would put operands out of order it uses one level instead: for
// [coll.SumInOrder], and for an operator that is not commutative when a host's
// ranks are not consecutive.
func Allreduce[T any](ctx context.Context, c *comm.Comm, dst, src []T, op coll.Op[T]) error {
	var r reduce.Reducer[T]
	if op != nil {
		r = reduce.Reducer[T](op())
	}
	return typed.Reduce(ctx, c, allreduceKind, typed.ToAllByLevel, dst, src, r, 0)
}

// Bcast is [coll.Bcast] in two levels: buf crosses the network once to each host.
func Bcast[T any](ctx context.Context, c *comm.Comm, buf []T, root int) error {
	call := typed.Even(new(typed.Call), bcastKind, buf, root)
	return call.Run(ctx, c, func(x *collective.Context) error { return levels.BcastByLevel(ctx, x, sys.Bytes(buf), root) })
}
