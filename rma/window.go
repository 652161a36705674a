package rma

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/derive"
	"github.com/shmcomm/shmcomm/internal/collective/levels"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/reduce/atomics"
	"github.com/shmcomm/shmcomm/internal/reduce/kernel"
	"github.com/shmcomm/shmcomm/internal/sys"
)

var (
	newKind   = collective.Declare(collective.Kind{Name: "rma.New"})
	syncKind  = collective.Declare(collective.Kind{Name: "rma.Sync"})
	closeKind = collective.Declare(collective.Kind{Name: "rma.Close"})
)

// A Window is an array in parts, one on each rank of a communicator. Make one with [New].
type Window[T any] window

// A window is a Window without its type. Generic code is compiled in the
// user's package, so each method hands over to this at once.
type window struct {
	// It has communicators of its own, so that its traffic never meets the program's.
	// Close closes syncs at once, and accesses once every rank has called it.
	syncs, accesses *comm.Comm
	group           *engine.Group // of accesses
	spansHosts      bool
	recorded        bool    // its calls are
	outcome         outcome // the body of an answer, under the engine's lock

	element int // bytes in one
	kind    atomics.Kind
	parts   []part // by rank
	region  *hostmem.Region
	closed  atomic.Bool

	// For the atomic calls. See lock.go.
	neighbors []int         // the ranks of this host
	busy      *atomic.Int32 // this rank's
	sum       *kernel.Kernel
	mapping   sync.RWMutex // keeps the region mapped while a part is locked, or it would stay so

	abandoned sync.Map // the ranks to which a call has gone whose context then ended
}

type part struct {
	length int  // in elements
	nearby bool // it is on this host
	memory []byte
	lock   *lock // if it is nearby, and of numbers
}

// New is a collective that makes a window, of which this rank's part is n zero elements.
// Ranks may give different lengths, and 0. T must be pointer-free. The window has c's
// ranks, and outlives c. After a mistake in n, or a shortage of memory, c stays usable.
func New[T any](ctx context.Context, c *comm.Comm, n int) (*Window[T], error) {
	w := new(window)
	call := typed.Call{Kind: newKind, Type: datatype.Of[T](), Count: collective.NoCount}
	if err := call.Run(ctx, c, func(x *collective.Context) error { return w.open(ctx, x, call.Type, n) }); err != nil {
		w.release()
		return nil, err
	}
	return (*Window[T])(w), nil
}

func (w *window) open(ctx context.Context, x *collective.Context, element *datatype.Info, n int) error {
	if err := derive.AgreeNaming(ctx, x, datatype.CheckShared(element, n)); err != nil {
		return err
	}
	// Windows that these ranks have closed must give their memory back before this one takes any.
	if w.spansHosts = x.Comm().Topology().Hosts > 1; w.spansHosts {
		if err := x.Comm().Group().AwaitLingering(ctx, newKind.Name); err != nil {
			return err
		}
	}
	own, lengths := int64(n), make([]int64, x.Size())
	if err := levels.Allgather(ctx, x, sys.Bytes(lengths), sys.BytesOf(&own)); err != nil {
		return err
	}
	w.element, w.kind, w.parts = element.Size, atomics.KindOf(element.Type), make([]part, x.Size())
	w.sum = kernel.For(kernel.Sum, element.Kind)
	for rank, length := range lengths {
		w.parts[rank].length = int(length)
	}
	if err := w.mapHost(ctx, x); err != nil {
		return err
	}
	accesses, err := derive.Split(ctx, x, 0, 0, "window", "")
	if err != nil {
		return err
	}
	w.accesses, w.group = (*comm.Comm)(accesses), accesses.Messages()
	w.recorded = w.group.Engine.Config.Recorder != nil
	w.expose()
	// No rank returns from this before all have exposed their parts.
	syncs, err := derive.Split(ctx, x, 0, 0, "sync", "")
	w.syncs = (*comm.Comm)(syncs)
	return err
}

// mapHost lays the parts of this host's ranks in one region. Each starts on
// a page and gets its memory from its own rank, and so lies near that rank.
func (w *window) mapHost(ctx context.Context, x *collective.Context) (err error) {
	w.neighbors = x.Comm().Topology().Local()
	table := 0
	if w.kind != atomics.None {
		table = annex.RoundUp(len(w.neighbors)*lockSize, hostmem.PageSize)
	}
	places, size := map[int]hostmem.Part{}, table
	for _, rank := range w.neighbors {
		places[rank] = hostmem.Part{Offset: size, Size: w.parts[rank].length * w.element}
		size += annex.RoundUp(places[rank].Size, hostmem.PageSize)
	}
	own := places[x.Rank()]
	if x.Rank() == w.neighbors[0] { // it gives the table of locks its memory too
		own = hostmem.Part{Size: table + own.Size}
	}
	if w.region, err = derive.Region(ctx, x, size, own); err != nil {
		return err
	}
	for rank, place := range places {
		w.parts[rank].nearby, w.parts[rank].memory = true, w.region.Data[place.Offset:][:place.Size:place.Size]
	}
	if table > 0 {
		for i, rank := range w.neighbors {
			w.parts[rank].lock = sys.At[lock](w.region.Data[i*lockSize:])
		}
		w.busy = &w.parts[x.Rank()].lock.busy
	}
	return nil
}

// Local is this rank's part.
func (w *Window[T]) Local() []T { return w.Direct(w.accesses.Rank()) }

// Len is the length of a rank's part. It panics if there is no such rank.
func (w *Window[T]) Len(rank int) int { return (*window)(w).partOf("Len", rank).length }

// Direct is a rank's part itself if that rank is on this host, and otherwise nil.
// It panics if there is no such rank.
func (w *Window[T]) Direct(rank int) []T {
	if p := (*window)(w).partOf("Direct", rank); p.nearby {
		return sys.Elements[T](p.memory, p.length)
	}
	return nil
}

func (w *window) partOf(method string, rank int) *part {
	if uint(rank) >= uint(len(w.parts)) {
		panic("rma." + method + ": " + w.group.BadRank("rank", rank).Error())
	}
	return &w.parts[rank]
}

// Sync is a collective. Every call that has finished on any rank before it, and
// every store to a part, is seen by all ranks after it.
func (w *Window[T]) Sync(ctx context.Context) error { return (*window)(w).sync(ctx) }

func (w *window) sync(ctx context.Context) error {
	if w == nil || w.group == nil {
		return typed.Wrap(nil, syncKind, errUnmade)
	}
	call := typed.Call{Kind: syncKind}
	return call.Run(ctx, w.syncs, func(x *collective.Context) error {
		if err := w.settle(ctx, syncKind.Name); err != nil {
			return err
		}
		return levels.Barrier(ctx, x)
	})
}
