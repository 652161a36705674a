package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// historyLength is how many past calls a rank can still be asked about.
const historyLength = 64

// collective is a group's state for the collective in progress. What is below
// busy belongs to the goroutine that made the call, and needs no lock.
type collective struct {
	history     [historyLength]Call
	call        *Call // the latest
	forgottenBy int   // one more than a member that is too far past this call to recall it
	failure     error // a disagreement found on the call's behalf
	busy        bool

	began   time.Time
	batch   []*request
	scratch [4][]byte
	parts   [2][][]byte
}

func (g *Group) pastCall(seq uint64) *Call {
	if c := &g.history[seq%historyLength]; c.Seq == seq && seq > 0 {
		return c
	}
	return nil
}

// Begin starts a collective. If it succeeds, the caller must call End.
func (g *Group) Begin(call Call) error {
	if g == nil {
		return ErrNilGroup
	}
	e := g.engine
	e.mu.Lock()
	if g.err != nil || g.busy || e.hasNews() {
		if err := g.refuseCall(); err != nil {
			e.mu.Unlock()
			return err
		}
	}
	seq := g.call.Seq + 1
	c := &g.history[seq%historyLength]
	// Field by field: copying a struct that was just built stalls the processor.
	c.Seq, c.Type, c.Count, c.Root, c.Kind, c.Op, c.Forced = seq, call.Type, call.Count, call.Root, call.Kind, call.Op, e.config.Forced
	g.call = c
	g.busy, g.forgottenBy = true, 0
	e.users++
	e.mu.Unlock()
	if e.config.Recorder != nil {
		g.began = time.Now()
	}
	return nil
}

func (g *Group) refuseCall() error {
	if g.err == nil && g.busy {
		err := faultf(ErrInvalid, "another goroutine is in %s on %s: give each its own communicator, from Dup", g.call, g.name)
		g.breakOff(err)
		return err
	}
	g.engine.progress(nil)
	return g.err
}

// ErrInterrupted is what to give End if the collective did not return.
var ErrInterrupted = errors.New("it panicked in a collective")

// End finishes a collective that moved size bytes of the caller's. An error
// breaks the group.
func (g *Group) End(err error, size int) {
	e := g.engine
	if e.config.Recorder != nil {
		g.record(g.began, g.call.Kind.String(), int(g.call.Root), AnyTag, size)
	}
	e.mu.Lock()
	if err != nil {
		if g.board != nil {
			g.board.recallLoans()
		}
		g.breakOff(err)
		g.dropBatch()
	}
	g.busy = false
	if g.closed {
		g.releaseBoard()
	}
	e.dropUser()
	e.mu.Unlock()
}

// Forced is Config.Forced.
func (g *Group) Forced() uint16 { return g.engine.config.Forced }

// Room is Board.Room, for ranks with and without a board.
func (g *Group) Room() int { return g.engine.config.Sizes.StageSlot }

// Segment is the size of the pieces in which messages of collectives stream.
func (g *Group) Segment() int { return 4 * g.Room() }

// Scratch returns size bytes that the collective may use as it likes. Each
// index is a separate buffer; keep size near Segment, since it is retained.
func (g *Group) Scratch(index, size int) []byte {
	if cap(g.scratch[index]) < size {
		g.scratch[index] = sys.Aligned(size)
	}
	return g.scratch[index][:size]
}

// Parts is Scratch for a list of n buffers. End does not clear it.
func (g *Group) Parts(index, n int) [][]byte {
	if cap(g.parts[index]) < n {
		g.parts[index] = make([][]byte, n)
	}
	return g.parts[index][:n]
}

// StartSend adds a send to the batch that Complete waits for. Each member's
// messages are received in the order sent.
func (g *Group) StartSend(to int, src []byte) { g.StartSendPart(to, src, len(src)) }

// StartSendPart is StartSend for part of a block of whole bytes, which the
// receiver compares with what it expects.
func (g *Group) StartSendPart(to int, src []byte, whole int) {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	r, err := g.startSend(collectiveTraffic, &Buffer{Bytes: src, Count: whole}, to, 0)
	if err != nil {
		r = g.finished(Status{}, err).request
	}
	if r != nil {
		g.batch = append(g.batch, r)
	}
}

// StartRecv adds a receive of exactly len(dst) bytes to the batch.
func (g *Group) StartRecv(from int, dst []byte) { g.StartRecvPart(from, dst, len(dst)) }

// StartRecvPart is the other end of StartSendPart.
func (g *Group) StartRecvPart(from int, dst []byte, whole int) {
	g.startCollectiveReceive(from, &Buffer{Bytes: dst, Count: whole}, nil)
}

// StartRecvNew adds a receive of any size to the batch.
func (g *Group) StartRecvNew(from int, allocate Allocator) {
	g.startCollectiveReceive(from, &Buffer{}, allocate)
}

func (g *Group) startCollectiveReceive(from int, b *Buffer, allocate Allocator) {
	g.engine.mu.Lock()
	defer g.engine.mu.Unlock()
	g.batch = append(g.batch, g.startReceive(collectiveTraffic, b, allocate, from, 0))
}

// Complete waits for the batch. After an error the caller must go on to End,
// which makes the rest of the batch let go of its buffers.
func (g *Group) Complete(ctx context.Context) error {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, r := range g.batch {
		if r.state != done {
			e.progress(r)
		}
		if r.state != done {
			w := g.waiter("", int(r.want.source), AnyTag)
			w.request = r
			if err := g.awaitMember(ctx, &w); err != nil {
				return err
			}
		}
		if r.err != nil {
			return g.explain(r.err)
		}
	}
	g.dropBatch()
	return nil
}

func (g *Group) dropBatch() {
	for _, r := range g.batch {
		_ = g.engine.await(context.Background(), g.call.Kind.String(), r) // it cannot end
		g.engine.finish(r)
	}
	clear(g.batch)
	g.batch = g.batch[:0]
}

// explain prefers a disagreement that this rank found, or a death, to what
// followed from it.
func (g *Group) explain(err error) error {
	if g.failure != nil && !g.closed {
		return g.failure
	}
	if errors.Is(err, ErrPeerGone) {
		return cmp.Or(g.deathError(), err)
	}
	return err
}

// awaitMember waits for one member's part in the collective. When that stalls,
// it asks the member what call it made: ranks that disagree may have chosen
// algorithms in which no data, and so no signature, ever passes between them.
func (g *Group) awaitMember(ctx context.Context, w *waiter) error {
	defer w.end()
	var err error
	for {
		// A member posts before it goes, so read its fate first.
		if g.err != nil {
			err = g.err
		} else if gone := g.goneError(w.peer); gone != nil && w.request == nil {
			err = gone
		}
		if w.reached() || w.request != nil && w.request.state == done {
			return nil
		}
		if err == nil && w.overdue {
			err = g.investigate(w.peer)
		}
		if err != nil {
			return g.explain(err)
		}
		err = w.pause(ctx)
	}
}

func (g *Group) investigate(member int) error {
	if g.forgottenBy == member+1 {
		return g.sideBySide(g.call.Seq, "called "+g.call.String(), member, "made another call, and many since")
	}
	for _, r := range g.batch {
		if r.state == done && r.err != nil {
			return r.err
		}
	}
	if err := g.deathError(); err != nil {
		return err
	}
	if g.board != nil {
		if err := g.board.deserter(); err != nil {
			return err
		}
	}
	g.tell(member, frameAsk, head{call: *g.call}, nil)
	return nil
}
