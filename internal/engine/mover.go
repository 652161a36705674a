package engine

import (
	"sync"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// The bytes of large messages move outside the lock, one piece at a time, so
// that a small call does not wait behind them. Whichever goroutine is waiting
// does the work: it chooses a piece under the lock, lets go to copy it, and
// takes the lock again to book it.
//
// Meanwhile the piece's request, and the lane or the half of a socket that it
// uses, belong to that goroutine. Frames for that peer queue, and that lane is
// not read. Anything rarer that must touch them, such as a failure, first calls
// settleLocked, which waits for the copy and books it.
type mover struct {
	// What there is to move. Each list is served in turn.
	allocations, pulls, pushes list[request]
	senders                    list[peer] // with streams
	sockets                    list[peer] // with a chunk to read, or bytes to flush
	chunks                     int        // inboxes with a chunk at their front
	source, inbox              int        // where the next search starts

	busy    bool       // a goroutine is in moveLocked
	copying sync.Mutex // held by it for as long as it touches piece without the engine's lock
	piece   piece      // until it is booked
	pieces  uint32     // counts those that moved anything
}

type pieceKind uint8

const (
	noPiece pieceKind = iota
	allocatePiece
	pullPiece
	pushPiece
	toLanePiece
	fromLanePiece
	toSocketPiece
	fromSocketPiece
	flushPiece
)

type piece struct {
	kind     pieceKind
	request  *request
	peer     *peer
	inbox    *inbox
	head     envelope // of a chunk to send
	headRoom []byte   // its place in a lane
	dst, src []byte

	// The outcome.
	stuck bool // nothing moved
	size  int  // that came from a socket
	err   error
}

// hasWork reports whether any large message is on its way, even if none can move now.
func (m *mover) hasWork() bool {
	return m.chunks > 0 || !m.pulls.empty() || !m.pushes.empty() || !m.senders.empty() || !m.sockets.empty() || !m.allocations.empty()
}

// canMoveLocked reports whether moveLocked would find a piece.
func (e *Engine) canMoveLocked() bool {
	m := &e.mover
	if m.busy || !m.hasWork() || e.closing.left {
		return false
	}
	if m.chunks > 0 || !m.pushes.empty() || !m.sockets.empty() || !m.allocations.empty() || m.openPull() != nil {
		return true
	}
	for p := range m.senders.all {
		if e.reserveChunkLocked(p) {
			if p.neighbor != nil {
				p.neighbor.Out.Cancel()
			}
			m.piece = piece{}
			return true
		}
	}
	return false
}

// moveLocked moves one piece, and reports whether it let go of the lock to do so.
func (e *Engine) moveLocked() bool {
	m := &e.mover
	if m.busy || !m.hasWork() || e.closing.left || !e.choosePieceLocked() {
		return false
	}
	m.busy = true
	e.users.add()
	m.copying.Lock()
	e.stepOutLocked()
	e.copyPiece(&m.piece)
	m.copying.Unlock()
	e.stepIn()
	m.busy = false
	e.settleLocked()
	e.users.done()
	return true
}

// choosePieceLocked takes each source in turn. Pushes come last: helping pays
// only while this rank has nothing else to do.
func (e *Engine) choosePieceLocked() bool {
	m := &e.mover
	if !m.allocations.empty() {
		r := m.allocations.first.item
		m.piece = piece{kind: allocatePiece, request: r, peer: r.peer}
		return true
	}
	sources := [...]func(*Engine) bool{
		(*Engine).chooseFromLaneLocked, (*Engine).chooseSocketLocked, (*Engine).choosePullLocked, (*Engine).chooseChunkLocked,
	}
	for range sources {
		m.source = (m.source + 1) % len(sources)
		if sources[m.source](e) {
			return true
		}
	}
	if m.pushes.empty() {
		return false
	}
	r := m.pushes.first.item
	m.pushes.toBack(&r.node)
	m.piece = piece{kind: pushPiece, request: r, peer: r.peer}
	return true
}

func (m *mover) openPull() *request {
	for r := range m.pulls.all {
		if r.copy.Open() {
			return r
		}
	}
	return nil
}

func (e *Engine) choosePullLocked() bool {
	m := &e.mover
	r := m.openPull()
	if r == nil {
		return false
	}
	m.pulls.toBack(&r.node)
	m.piece = piece{kind: pullPiece, request: r, peer: r.peer}
	return true
}

func (e *Engine) chooseChunkLocked() bool {
	m := &e.mover
	for p := range m.senders.all {
		if e.reserveChunkLocked(p) {
			p.writing = true
			m.senders.toBack(&p.sending)
			return true
		}
	}
	return false
}

// reserveChunkLocked makes p's next chunk the piece, if there is room for it.
func (e *Engine) reserveChunkLocked(p *peer) bool {
	if !p.queue.empty() || e.closing.announced {
		return false
	}
	r := p.streams.first.item
	next := piece{kind: toSocketPiece, request: r, peer: p, src: e.nextChunkLocked(r)}
	var hasRoom bool
	if p.remote != nil {
		hasRoom = p.remote.hasRoom()
	} else {
		next.kind = toLanePiece
		next.headRoom, next.dst, hasRoom = p.neighbor.Out.Reserve(envelopeSize, len(next.src), r.head.flag != farChunks)
	}
	if hasRoom {
		next.head = envelope{kind: frameChunk, group: r.head.transfer, local: e.local}
		e.mover.piece = next
	}
	return hasRoom
}

// copyPiece runs without the engine's lock.
func (e *Engine) copyPiece(x *piece) {
	switch x.kind {
	case allocatePiece:
		x.dst = x.request.allocate(x.request.head.extent(nil))
	case pullPiece:
		x.request.copy.Pull()
	case pushPiece:
		x.request.copy.Push()
	case toLanePiece:
		sys.Own(&x.headRoom[0]) // so that Commit need not wait for it
		x.peer.neighbor.Out.Fill(x.dst, x.src)
		copy(x.headRoom, sys.BytesOf(&x.head))
		commitFrame(&x.peer.neighbor.Out, x.headRoom)
	case fromLanePiece:
		x.inbox.lane.ExpectRelease()
		copy(x.dst, x.src)
		x.inbox.lane.Release()
		e.host.MadeRoom()
	case toSocketPiece:
		x.stuck = !x.peer.remote.stream.TryWrite(sys.BytesOf(&x.head), x.src)
	case fromSocketPiece:
		x.size, _, x.err = x.peer.remote.stream.Fill(x.dst)
		x.stuck = x.size == 0
	case flushPiece:
		x.stuck = !x.peer.remote.stream.Flush()
	}
}

// settleLocked books the piece in flight, if there is one, once it is copied.
// That may complete its request, and touches no other.
func (e *Engine) settleLocked() {
	m := &e.mover
	if m.piece.kind == noPiece {
		return
	}
	m.copying.Lock()
	x := m.piece
	m.piece = piece{}
	m.copying.Unlock()

	r, p := x.request, x.peer
	if !x.stuck {
		m.pieces++
		p.activity++
	}
	switch x.kind {
	case allocatePiece:
		m.allocations.remove(&r.node)
		r.buf = x.dst
		e.startTransferLocked(r)
	case pushPiece:
		if !r.copy.Open() {
			e.stopHelpingLocked(r)
		}
	case toLanePiece, toSocketPiece:
		p.writing = false
		if !x.stuck {
			e.sentLocked(r, len(x.src))
		}
		if x.kind == toSocketPiece {
			e.noteUnsentLocked(p.remote)
		}
	case flushPiece:
		p.writing = false
	case fromLanePiece:
		e.noteReadLocked(x.inbox, p, len(x.src))
		e.unblockLocked(x.inbox)
		if r != nil {
			e.receivedLocked(r, len(x.src))
		}
	case fromSocketPiece:
		p.remote.reading, p.remote.readFailed = false, x.err != nil
		if !x.stuck {
			e.receivedLocked(r, x.size)
		}
	}
}
