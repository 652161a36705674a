package engine

import (
	"slices"
	"sync"

	"github.com/shmcomm/shmcomm/internal/copier"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/list"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// The bytes of large messages move outside the lock, one chunk at a time, so that a small call
// does not wait behind them. Whichever goroutine is making progress picks a chunk under the lock,
// lets go to copy it, and takes the lock again to book it. Meanwhile the chunk's transfer belongs
// to that goroutine. Anything rarer that must touch it, such as a failure, first calls SettleLocked.
type copies struct {
	// What there is to copy. The sources take turns, and so do the members of each.
	allocations, pulls list.List[transfer]
	senders            list.List[Peer] // with streams
	chunks             []pipeChunk     // that have come, in order
	turn               int

	busy    bool       // a goroutine is in CopyLocked
	copying sync.Mutex // held by it for as long as it touches current without the engine's lock
	current chunk      // until it is booked
	length  uint32     // the body of the frame that is being posted for a current that is toPipe
	job     link.Job   // of a current that is onLink
}

type pipeChunk struct {
	from   *Peer
	id     uint64
	buffer int
	data   []byte
}

// A chunk is one step of work outside the lock: also a piece of a single copy, or an allocation.
type chunk struct {
	kind     chunkKind
	transfer *transfer // may be nil for fromPipe and onLink
	peer     *Peer
	dst, src []byte
	buffer   int
}

type chunkKind uint8

const (
	none     chunkKind = iota
	allocate           // a receive's buffer, which may take as long as a copy
	toPipe
	fromPipe
	pull // a piece of a single copy
	onLink
)

// CanCopyLocked reports whether CopyLocked would find a chunk.
func (e *Engine) CanCopyLocked() bool {
	c := &e.copies
	return !c.busy && !e.StoppedLocked() &&
		(len(c.chunks) > 0 || !c.pulls.Empty() || !c.allocations.Empty() || e.Network.HasJobs() || e.nextSender() != nil)
}

// CopyLocked moves one chunk, and reports whether it let go of the lock to do so.
func (e *Engine) CopyLocked() bool {
	c := &e.copies
	if !e.hasWork() || c.busy || e.StoppedLocked() || !e.pickLocked() {
		return false
	}
	c.busy = true
	e.RetainLocked()
	c.copying.Lock()
	e.Unlock()
	e.run(&c.current)
	c.copying.Unlock()
	e.Lock()
	c.busy = false
	e.bookCurrentLocked()
	e.ReleaseLocked()
	return true
}

// SettleLocked leaves no chunk that has come, or is being copied, unbooked. That may end their transfers.
func (e *Engine) SettleLocked() {
	e.bookCurrentLocked()
	for x := (chunk{}); e.pickFromPipeLocked(&x); e.bookLocked(&x) {
		e.run(&x)
	}
}

func (e *Engine) bookCurrentLocked() {
	if c := &e.copies; c.current.kind != none {
		c.copying.Lock()
		x := c.current
		c.current = chunk{}
		c.copying.Unlock()
		e.bookLocked(&x)
	}
}

// pickLocked sets current.
func (e *Engine) pickLocked() bool {
	c, x := &e.copies, &e.copies.current
	if t := c.allocations.First(); t != nil {
		*x = chunk{kind: allocate, transfer: t, peer: t.peer}
		return true
	}
	sources := [...]func(*Engine, *chunk) bool{(*Engine).pickFromPipeLocked, (*Engine).pickJobLocked, (*Engine).pickPullLocked, (*Engine).pickSendLocked}
	for range sources {
		if c.turn = (c.turn + 1) % len(sources); sources[c.turn](e, x) {
			return true
		}
	}
	return false
}

func (e *Engine) pickFromPipeLocked(x *chunk) bool {
	c := &e.copies
	if len(c.chunks) == 0 {
		return false
	}
	next := c.chunks[0]
	c.chunks = slices.Delete(c.chunks, 0, 1)
	t, room, _ := next.from.room(next.id, len(next.data))
	*x = chunk{kind: fromPipe, transfer: t, peer: next.from, dst: room, src: next.data, buffer: next.buffer}
	return true
}

func (e *Engine) pickJobLocked(x *chunk) bool {
	j := &e.copies.job
	if !e.Network.HasJobs() || !e.Network.StartJob(j) {
		return false
	}
	if *x = (chunk{kind: onLink, peer: j.Link.Owner.(*Peer)}); j.Reads() {
		x.transfer = x.peer.receives[j.Head.ID]
	}
	return true
}

func (e *Engine) pickPullLocked(x *chunk) bool {
	t := e.copies.pulls.First()
	if t != nil {
		e.copies.pulls.ToBack(&t.node)
		*x = chunk{kind: pull, transfer: t, peer: t.peer}
		_, x.dst = t.chunk(e.Config.Sizes.Piece)
	}
	return t != nil
}

// nextSender returns a peer that has a stream, and room for its next chunk; or nil.
func (e *Engine) nextSender() *Peer {
	for p := range e.copies.senders.All {
		if p.queue.Empty() && !e.silent && (p.Link != nil && p.Link.HasRoom() || p.Link == nil && e.Host.Pipe.NextFree() != 0 && !p.streams.First().isSent()) {
			return p
		}
	}
	return nil
}

func (t *transfer) isSent() bool { return t.moved == len(t.data) }

func (e *Engine) pickSendLocked(x *chunk) bool {
	p := e.nextSender()
	if p == nil {
		return false
	}
	e.copies.senders.ToBack(&p.node)
	t, pipe := p.streams.First(), &e.Host.Pipe
	if p.Link != nil {
		h, data := t.chunk(e.Config.Sizes.Chunk)
		p.Link.StartWrite(&e.copies.job, &h, data)
		*x = chunk{kind: onLink, transfer: t, peer: p}
		return true
	}
	*x = chunk{kind: toPipe, transfer: t, peer: p, buffer: pipe.NextFree()}
	_, x.src = t.chunk(min(max((len(t.data)+pipeChunks-1)/pipeChunks, smallestChunk), pipe.BufferSize()))
	x.dst = pipe.Take(x.buffer, p.Neighbor)
	return true
}

// run needs no lock.
func (e *Engine) run(x *chunk) {
	switch t := x.transfer; x.kind {
	case allocate:
		x.dst = t.request.extra.Allocate(int(t.head.Size))
	case toPipe:
		x.peer.Neighbor.Chunks.Copy(x.dst, x.src)
	case fromPipe:
		x.peer.Neighbor.ExpectReturn()
		copier.Out(x.dst, x.src)
		x.peer.Neighbor.ReturnPipeBuffer(x.buffer)
	case pull:
		if !t.pull(x.dst) {
			x.dst = nil
		}
	case onLink:
		e.copies.job.Do()
	}
}

// pull copies the next piece of t from its sender's buffer, and reports whether that counts.
func (t *transfer) pull(piece []byte) bool {
	sender, h := t.peer.Neighbor, &t.head
	if t.view != nil {
		copy(piece, t.view[t.moved:])
	} else if !sender.Read(piece, h.Address+uintptr(t.moved)) {
		return false
	}
	return t.moved+len(piece) < len(t.data) || sender.Slot(int(h.Slot), h.ID).Finish()
}

func (e *Engine) bookLocked(x *chunk) {
	t, p := x.transfer, x.peer
	p.activity++
	switch j := &e.copies.job; x.kind {
	case allocate:
		e.fetchLocked(t, x.dst)
	case toPipe:
		e.postChunkLocked(x)
		e.sentLocked(t, len(x.src))
	case fromPipe:
		if t != nil {
			e.receivedLocked(t, len(x.src))
		}
	case pull:
		e.pulledLocked(t, len(x.dst))
	case onLink:
		switch j.End(); {
		case !j.Worked:
			p.activity--
		case t != nil && j.Reads():
			e.receivedLocked(t, j.Moved)
		case t != nil:
			e.sentLocked(t, j.Moved)
		}
	}
}

// postChunkLocked sends the frame of a chunk that is in the pipe. It goes ahead of any
// that were queued during the copy, since those may be waiting for its buffer.
func (e *Engine) postChunkLocked(x *chunk) {
	h, _ := x.transfer.chunk(0)
	h.Local, e.copies.length = uint16(x.buffer)<<frame.BufferShift, uint32(len(x.src))
	e.PostLocked(x.peer, &h, sys.BytesOf(&e.copies.length), link.Now)
	for queue, own := &x.peer.queue, x.peer.queue.Last(); queue.First() != own; {
		queue.ToBack(&queue.First().node)
	}
}

// advanceLocked sends a chunk through the lane to each neighbor that can get no pipe buffer, so that a
// stopped rank which holds them all blocks nobody else. Empty chunks go this way too. It copies
// under the lock, and reports whether it sent any.
func (e *Engine) advanceLocked() (moved bool) {
	c, pipe := &e.copies, &e.Host.Pipe
	for p := range c.senders.All {
		t := p.streams.First()
		if p.Neighbor == nil || !p.queue.Empty() || c.current.peer == p || !t.isSent() && !pipe.Starves(p.Neighbor) {
			continue
		}
		if h, data := t.chunk(e.laneLimit); e.writeLocked(p, &h, data, link.Now) {
			e.sentLocked(t, len(data))
			moved = true
		}
	}
	return moved
}
