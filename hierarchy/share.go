package hierarchy

import (
	"context"
	"sync"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/derive"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/sys"
)

var shareKind = collective.Declare(collective.Kind{Name: "hierarchy.Share"})

// Shared is an array of which each host has one copy.
type Shared[T any] struct {
	// Data is the same memory on every rank of a host. Ranks may write to it as
	// goroutines would: with a barrier, a message or package sync/atomic in between.
	Data []T

	region  *hostmem.Region
	closing sync.Once
}

// Share is a collective that gives the ranks of each host n zero elements in common, such
// as a table that all of them read. T must be pointer-free, and n the same on all ranks.
//
// Unless fill is nil, it runs on the lowest rank of each host, and what it wrote is there
// for all when Share returns. It must make no collective call on c. If it fails, or a
// host has not the memory, Share fails on every rank, and c stays usable.
//
// Each open array takes a memory mapping on every rank. Share fails likewise once a process
// has 7/8 of those that vm.max_map_count allows: some 56,000 by default.
func Share[T any](ctx context.Context, c *comm.Comm, n int, fill func([]T) error) (*Shared[T], error) {
	s, succeeded := new(Shared[T]), false
	defer func() {
		if !succeeded { // fill may have panicked
			s.Close()
		}
	}()
	call := typed.Call{Kind: shareKind, Type: datatype.Of[T](), Count: max(n, 0)}
	err := call.Run(ctx, c, func(x *collective.Context) (err error) {
		// Agreeing also compares the ranks' calls, before any maps a region of another size.
		if err := derive.Agree(ctx, x, datatype.CheckShared(call.Type, n)); err != nil {
			return err
		}
		size, first := n*call.Type.Size, x.Comm().Topology().Local()[0] == x.Rank()
		var own hostmem.Part
		if first {
			own.Size = size
		}
		if s.region, err = derive.Region(ctx, x, size, own); err != nil {
			return err
		}
		s.Data = sys.Elements[T](s.region.Data, n)
		var failure error
		if first && fill != nil {
			failure = fill(s.Data)
		}
		err = derive.AgreeNaming(ctx, x, failure)
		if refusal, ok := err.(collective.Refusal); ok && failure != nil { // where fill failed, its own error can be found
			return collective.Refusal{Err: fault.New(refusal.Err, "%v", refusal.Err).Also(failure)}
		}
		return err
	})
	if succeeded = err == nil; !succeeded {
		return nil, err
	}
	return s, nil
}

// Close gives up this rank's share, and involves no other rank. The memory goes when every
// rank of the host has closed it, or else with the job. Closing the communicator does not
// affect it. A slice of Data that is kept holds nothing useful, but is safe to touch.
// Under gVisor, which cannot free part of a file, the memory always stays until the job ends,
// and the error for a shortage says so.
//
// Closing a nil or closed Shared does nothing.
func (s *Shared[T]) Close() error {
	if s != nil && s.region != nil {
		s.closing.Do(func() {
			s.Data = nil
			s.region.Close()
		})
	}
	return nil
}
