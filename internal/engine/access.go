package engine

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/reduce/atomics"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// An access reads or changes memory that a member has exposed, with no call on that
// side. A neighbor's memory is mapped, so only a link carries frames for one:
//
//	origin                          target
//	access     ------------------>  checks the bounds; does it, if it is short
//	chunk, ... ------------------>  only for a long put, straight into the memory
//	           <------------------  chunk, ...: the answer, which may be empty
//
// Its request is queued, then perhaps streaming, and then receiving the answer. The answer
// is the target's transfer, under the origin's id with answerBit set. A target whose group
// is closed or broken says that instead.
const answerBit = 1 << 63

// An AccessOp is what an access does. The order is part of the wire format.
type AccessOp int32

const (
	Get AccessOp = iota
	Put
	Accumulate
	Add
	CompareAndSwap
	accessOps
)

// An Access is one, as its origin sees it. The caller has checked its bounds.
type Access struct {
	Op     AccessOp
	Member int
	Offset int // in bytes, into the member's memory
	// Mapped is the bytes that it touches, if Member is a neighbor.
	Mapped []byte
	// Data is what it reads into, writes or adds.
	Data []byte
	// Operands are the bits of the number to add, or of the old and the new.
	Operands [2]uint64
}

// An exposure is the memory that a rank lets its group's members access.
type exposure struct {
	memory    []byte
	kind      atomics.Kind // of its elements
	open      bool
	lingering bool // see Linger
}

// apply does an access to memory, which is the bytes that it touches, and returns the old bits if it is of one number.
func (op AccessOp) apply(kind atomics.Kind, memory, data []byte, operands [2]uint64) (old uint64) {
	switch op {
	case Get:
		sys.Read(data, memory)
	case Put:
		sys.Write(memory, data)
	case Accumulate:
		kind.Accumulate(memory, data)
	case Add:
		return kind.Add(memory, operands[0])
	case CompareAndSwap:
		return kind.CompareAndSwap(memory, operands[0], operands[1])
	}
	return 0
}

// Expose lets the members access memory, which must never be unmapped, until g is closed.
func (g *Group) Expose(memory []byte, kind atomics.Kind) {
	g.engine.mu.Lock()
	defer g.engine.mu.Unlock()
	if g.err == nil {
		g.exposed = exposure{memory: memory, kind: kind, open: true}
		g.engine.duty.exposures++
	}
}

// Carefree reports whether an access to a neighbor can be done without the engine: nothing is
// being recorded, and nothing has happened to g or its members. The lock may be held or not.
func (g *Group) Carefree() bool { return !g.troubled.Load() }

// Access does a and waits for it. It returns the old bits if it is of one number.
// If ctx ends first, it may still take effect, in whole or in part, but no longer uses a.Data.
func (g *Group) Access(ctx context.Context, name string, a *Access) (old uint64, err error) {
	e := g.engine
	if e.config.Recorder != nil {
		defer g.record(e.clock(), name, a.Member, AnyTag, len(a.Data))
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	p := g.members[a.Member]
	if p.remote == nil {
		return g.accessNearbyLocked(a)
	}
	// The target adds under its lock, so much to add goes a piece at a time.
	piece := *a
	for limit := max(p.eagerLimit&^7, 8); a.Op == Accumulate && len(piece.Data) > limit; piece.Offset += limit {
		rest := piece.Data[limit:]
		piece.Data = piece.Data[:limit]
		if _, err := g.accessAfarLocked(ctx, name, &piece); err != nil {
			return 0, err
		}
		piece.Data = rest
	}
	return g.accessAfarLocked(ctx, name, &piece)
}

// StartAccess starts a get or a put.
func (g *Group) StartAccess(starter Starter, a *Access) Handle {
	e, origin := g.engine, OriginOf(a.Member, starter)
	if e.config.Recorder != nil {
		defer g.record(e.clock(), origin.Name(), a.Member, AnyTag, len(a.Data))
	}
	var guard Guard
	if a.Op == Get {
		guard, a.Data, _ = g.Guard(a.Data, nil)
	} else {
		guard, _, a.Data = g.Guard(nil, a.Data)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	var r *request
	if g.members[a.Member].remote == nil {
		_, err := g.accessNearbyLocked(a)
		r = g.endedLocked(noMessage, err)
	} else {
		r = g.startAccessLocked(a, false)
	}
	r.check = guard.check
	return g.handleLocked(r, origin)
}

// reachLocked says why a member cannot be accessed, if it cannot.
func (g *Group) reachLocked(member int) error {
	if e := g.engine; g.err == nil && e.host.HasNews() {
		e.progressLocked(nil)
		e.handOverLocked()
	}
	if g.err != nil {
		return g.err
	}
	if g.lingersLocked() {
		return g.lingerError()
	}
	return g.goneErrorLocked(member)
}

// accessNearbyLocked lets go of the lock.
func (g *Group) accessNearbyLocked(a *Access) (uint64, error) {
	if err := g.reachLocked(a.Member); err != nil {
		return 0, err
	}
	kind := g.exposed.kind
	g.engine.mu.Unlock()
	defer g.engine.mu.Lock()
	return a.Op.apply(kind, a.Mapped, a.Data, a.Operands), nil
}

func (g *Group) accessAfarLocked(ctx context.Context, name string, a *Access) (uint64, error) {
	e, r := g.engine, g.startAccessLocked(a, true)
	if err := e.awaitLocked(ctx, name, r); err != nil {
		e.settleLocked()
		if r.state == receiving && len(r.buf) > r.peer.eagerLimit {
			e.replyLocked(r.peer, frameTaken, &r.head) // so that the target stops sending
		}
		e.failLocked(r, err)
	}
	old := r.head.call.Call[0]
	_, err := e.finishLocked(r)
	return old, err
}

// An access's head has its op in tag, its offset in address, and its operands in the words of call.
// The answer to one of a single number is written over the first of those.

// isStreamedPut reports whether h is of an access whose data follows in chunks.
func (h *head) isStreamedPut() bool { return h.kind == frameAccess && h.flag != 0 }

// startAccessLocked is for a member on another host. The request may be done.
func (g *Group) startAccessLocked(a *Access, blocking bool) *request {
	if err := g.reachLocked(a.Member); err != nil {
		return g.endedLocked(noMessage, err)
	}
	e, p := g.engine, g.members[a.Member]
	e.output.transfers++
	r := e.newRequestLocked(g)
	r.peer, r.buf, r.want, r.status = p, a.Data, pattern{int32(a.Member), AnyTag}, noMessage
	r.head = head{
		envelope: envelope{kind: frameAccess, group: g.id, source: int32(g.rank), tag: int32(a.Op)},
		call:     Signature{Call: Call{a.Operands[0], a.Operands[1]}},
		transfer: e.output.transfers, address: uintptr(a.Offset), size: int64(len(a.Data)),
		flag: flagIf(a.Op == Put && len(a.Data) > p.eagerLimit),
	}
	if p.queue.empty() && e.writeEagerLocked(p, &r.head, r.body(), blocking || r.head.isStreamedPut()) {
		e.accessSentLocked(r)
	} else {
		e.enqueueLocked(r)
	}
	return r
}

// accessSentLocked is for an access whose frame has just been written or held.
func (e *Engine) accessSentLocked(r *request) {
	if r.head.isStreamedPut() {
		put(&r.peer.sends, r.head.transfer, r)
		e.startStreamLocked(r)
	} else {
		r.awaitAnswer()
	}
}

// awaitAnswer turns an access that has all gone into the receive of its answer.
func (r *request) awaitAnswer() {
	switch AccessOp(r.head.tag) {
	case Put, Accumulate:
		r.buf = nil
	case Add, CompareAndSwap:
		r.buf = sys.BytesOf(&r.head.call.Call[0])
	}
	r.state, r.moved = receiving, 0
	r.head.transfer, r.head.size, r.head.source = r.head.transfer|answerBit, int64(len(r.buf)), r.want.source
	put(&r.peer.receives, r.head.transfer, r)
}
