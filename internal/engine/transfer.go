package engine

import (
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/list"
	"github.com/shmcomm/shmcomm/internal/match"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A transfer is one side of a message that is not eager, or a frame that waits for room or for the pipe.
//
//	sender                          receiver
//	RTS        ------------------>  waits for a matching receive; then routeLocked picks either
//	           <------------------  CTS
//	Data, ...  ------------------>
//	                                or a single copy, straight from the sender's memory:
//	           <------------------  Done, or CTS if the copy failed
//
// Given a slot and credits, an RTS within the eager limit carries the data, and needs only Done.
type transfer struct {
	request *Request // nil if no call waits for it
	peer    *Peer
	head    frame.Head // of the frame to send, or of the RTS received
	data    []byte
	moved   int // bytes of that, so far
	state   transferState
	way     Way
	node    list.Node[transfer] // in the list that its state names

	raw       bool // it is of no message; see StreamLocked
	streamed  bool // of a raw receive: its sender waits for Done
	cancelled error

	// Of a send.
	carries     bool // the data goes with the head
	synchronous bool
	number      uint32 // among its group's messages to that member
	detached    bool   // see detachLocked

	// Of a receive. See cancel.go for the last three.
	err       error  // why it cannot take the message
	passes    int    // that it has waited for its sender
	view      []byte // the sender's buffer, if it is mapped here
	touched   bool   // its buffer may hold part of the message
	tentative bool
	passed    bool
	queueNode list.Node[transfer] // in queue.tentative
}

// Any state may also end in an error.
//
//	a send:     queued --> offered --> streaming
//	a receive:  allocating, if it has no buffer --> matched --> pulling, and if that fails --> receiving
//	                                                       `---------------------------------^
type transferState uint8

const (
	queued    transferState = iota // in Peer.queue
	offered                        // waiting for a reply
	streaming                      // in Peer.streams

	allocating // in copies.allocations
	matched    // in Engine.matched
	pulling    // in copies.pulls
	receiving  // waiting for Data
)

// newTransfer copies h, unless that is nil.
func (e *Engine) newTransfer(r *Request, p *Peer, h *frame.Head) *transfer {
	var t *transfer
	if last := len(e.transfers) - 1; last >= 0 {
		t, e.transfers = e.transfers[last], e.transfers[:last]
	} else {
		t = new(transfer)
	}
	e.moving++
	if t.request, t.peer = r, p; r != nil {
		r.transfer, r.state = t, running
	}
	if h != nil {
		copy(sys.BytesOf(&t.head), h.Bytes())
	}
	return t
}

// body is that of the frame that t has yet to write.
func (t *transfer) body() []byte {
	if t.head.Kind == frame.RTS && !t.carries {
		return nil
	}
	return t.data
}

// writtenLocked is for a transfer whose frame has just gone.
func (e *Engine) writtenLocked(t *transfer) {
	if t.state = offered; t.head.Kind != frame.RTS {
		e.endLocked(t, nil)
	}
}

// unlistLocked takes t out of the list that its state names. It stays among its peer's transfers.
func (e *Engine) unlistLocked(t *transfer, next transferState) {
	switch c, p := &e.copies, t.peer; t.state {
	case queued:
		p.queue.Remove(&t.node)
	case streaming:
		if p.streams.Remove(&t.node); p.streams.Empty() {
			c.senders.Remove(&p.node)
		}
	case allocating:
		c.allocations.Remove(&t.node)
	case matched:
		e.matched.Remove(&t.node)
	case pulling:
		c.pulls.Remove(&t.node)
	}
	t.state = next
}

// freeLocked recycles t, and returns its request, which goes on without it.
func (e *Engine) freeLocked(t *transfer) *Request {
	r := t.request
	if t.state >= allocating {
		t.confirm()
		delete(t.peer.receives, t.head.ID)
	} else if t.peer.sends[t.head.ID] == t {
		delete(t.peer.sends, t.head.ID)
	}
	e.unlistLocked(t, queued)
	e.moving--
	if *t = (transfer{}); len(e.transfers) < maxSpare {
		e.transfers = append(e.transfers, t)
	}
	if r != nil {
		r.transfer = nil
	}
	return r
}

// endLocked ends t and its request.
func (e *Engine) endLocked(t *transfer, err error) {
	if r := t.request; r != nil && r.role == receiveRole {
		r.describe(&t.head, nil, t.way)
		if r.data = t.data; err == nil && r.extra != nil && r.extra.Unpack != nil {
			r.extra.Unpack(t.data)
		}
	}
	if r := e.freeLocked(t); r != nil {
		if r.CompleteLocked(err); !r.orphan {
			return
		}
		r.FinishLocked()
	}
	e.BroadcastLocked() // Close waits for what no call does
}

// startReceiveLocked is for a receive that has matched an RTS.
func (e *Engine) startReceiveLocked(r *Request, p *Peer, h *frame.Head) {
	err := r.admit(h, int(h.Elements), int(h.Size))
	t := e.newTransfer(r, p, nil)
	t.head = *h
	t.state, t.way, t.err = receiving, ByPipe, err
	if p.Link != nil {
		t.way = ByLink
	}
	switch {
	case h.Kind == frame.Lost:
		e.endLocked(t, t.lostErrorLocked())
		return
	case err != nil && (h.Slot != 0 || h.Traffic == frame.Collective): // its sender cannot withdraw it now
		e.replyLocked(p, frame.Done, h, false)
		e.endLocked(t, err)
		return
	}
	put(&p.receives, h.ID, t)
	if t.tentative = r.entry.Key.Source == AnySource; t.tentative {
		r.queue().tentative.Push(&t.queueNode, t)
	}
	switch {
	case err != nil: // it fails only once an empty chunk shows that the send was not withdrawn
		e.replyLocked(p, frame.CTS, h, true)
	case r.extra != nil && r.extra.Allocate != nil:
		t.state = allocating
		e.copies.allocations.Push(&t.node, t)
	default:
		e.fetchLocked(t, r.data[:h.Size])
	}
}

// fetchLocked is for a receive that has its buffer.
func (e *Engine) fetchLocked(t *transfer, data []byte) {
	if t.data = data; t.head.Slot == 0 {
		e.askForChunksLocked(t)
	} else {
		e.unlistLocked(t, matched)
		e.matched.Push(&t.node, t)
	}
}

func (e *Engine) askForChunksLocked(t *transfer) {
	e.unlistLocked(t, receiving)
	e.replyLocked(t.peer, frame.CTS, &t.head, false)
}

// routeLocked picks the way for each matched RTS that has a slot. A single copy wins if the sender's buffer is mapped
// here. Otherwise two copies at once, through the pipe, beat the kernel's one, unless the sender has no CPU
// to itself or is computing. A waiting call, for which all is false, gives it senderPasses to start waiting.
func (e *Engine) routeLocked(all bool) (moved bool) {
	for t := range e.matched.All {
		p, h := t.peer, &t.head
		slot, view := p.Neighbor.Slot(int(h.Slot), h.ID), p.Neighbor.View(h.Address, len(t.data))
		if send := p.sends[h.ID]; p == e.Self && send != nil {
			view = send.data
		}
		single := view != nil || e.CrowdedLocked()
		if !single && !slot.Attended() {
			if t.passes++; t.passes < senderPasses && !all {
				continue
			}
			single = true
		}
		moved = true
		if !single || slot.Abandoned() || view == nil && !p.Neighbor.CanRead() {
			e.askForChunksLocked(t)
			continue
		}
		t.view = view
		t.touch()
		e.unlistLocked(t, pulling)
		e.copies.pulls.Push(&t.node, t)
	}
	return moved
}

// ownSlot is the slot of a send, which must have one.
func (e *Engine) ownSlot(t *transfer) hostmem.Slot {
	return e.Host.Self.Slot(int(t.head.Slot), t.head.ID)
}

// onReplyLocked frees the slot and acts on the answer to an RTS. CTS starts the chunks; Done or Refused ends the send.
func (e *Engine) onReplyLocked(p *Peer, h *frame.Head) {
	if c := &e.copies.current; c.peer == p && c.transfer != nil && c.transfer.head.ID == h.ID {
		e.SettleLocked()
	}
	e.slots.Release(p.Neighbor, int(h.Slot), h.ID)
	t := p.sends[h.ID]
	switch {
	case t == nil || t.state == queued || t.state == streaming && !t.raw:
	case h.Kind == frame.CTS:
		if t.head.Slot = 0; h.Flag != 0 {
			t.moved = len(t.data)
		}
		e.streamLocked(t)
	case h.Kind == frame.Refused && t.request != nil && !t.request.orphan:
		r := t.request
		g, member := r.group, r.Peer()
		if g.Roster.ClosedLocked(member); r.transfer == t {
			e.endLocked(t, g.Roster.GoneLocked(member))
		}
	default:
		e.endLocked(t, nil)
	}
}

func (e *Engine) streamLocked(t *transfer) {
	p := t.peer
	if e.unlistLocked(t, streaming); p.streams.Empty() {
		e.copies.senders.Push(&p.node, p)
	}
	p.streams.Push(&t.node, t)
}

// chunk returns the head and the data of t's next. An empty message has one empty
// chunk, so that it too arrives only if its sender goes through with it.
func (t *transfer) chunk(limit int) (h frame.Head, data []byte) {
	h.Kind, h.Traffic, h.ID = frame.Data, t.head.Traffic, t.head.ID
	return h, t.data[t.moved:min(t.moved+limit, len(t.data))]
}

// sentLocked notes that size more bytes of a stream have gone. Every Sizes.Chunk
// bytes it goes to the back, so that no message waits for the whole of another.
func (e *Engine) sentLocked(t *transfer, size int) {
	turn := t.moved / e.Config.Sizes.Chunk
	switch t.moved += size; {
	case t.moved == len(t.data) && t.raw:
		e.unlistLocked(t, offered)
	case t.moved == len(t.data):
		e.endLocked(t, nil)
	case t.moved/e.Config.Sizes.Chunk != turn:
		t.peer.streams.ToBack(&t.node)
	}
}

// room is where the next size bytes of a transfer from p belong. The transfer is nil if it has been given up.
func (p *Peer) room(id uint64, size int) (*transfer, []byte, error) {
	t := p.receives[id]
	if t == nil {
		return nil, nil, nil
	}
	if t.state != receiving || size > len(t.data)-t.moved {
		return nil, nil, frame.ErrBad
	}
	return t, t.data[t.moved:][:size], nil
}

// onDataLocked takes a chunk, or part of one, that came in a lane or with its head.
func (e *Engine) onDataLocked(p *Peer, h *frame.Head, body []byte) error {
	if p.Neighbor != nil {
		e.SettleLocked() // chunks before this one may be in the pipe
	}
	t, room, err := p.room(h.ID, len(body))
	if t != nil {
		e.receivedLocked(t, copy(room, body))
	}
	return err
}

// receivedLocked notes that size more bytes are in t's buffer.
func (e *Engine) receivedLocked(t *transfer, size int) {
	t.touch()
	if t.moved += size; t.moved < len(t.data) {
		return
	}
	if t.streamed {
		if sys.Race { // system calls did the copying, unseen
			sys.RaceWrite(t.data)
		}
		e.replyLocked(t.peer, frame.Done, &t.head, false)
	}
	e.endLocked(t, t.err)
}

// pulledLocked notes that size more bytes of a single copy are in t's buffer, or if size is 0 that the copy has failed.
func (e *Engine) pulledLocked(t *transfer, size int) {
	switch t.moved += size; {
	case size == 0:
		t.moved = 0
		e.askForChunksLocked(t)
	case t.moved == len(t.data):
		t.way = BySingleCopy
		e.replyLocked(t.peer, frame.Done, &t.head, false)
		e.endLocked(t, nil)
	}
}

// declineLocked frees the sender of a receive that fails before it has asked for chunks. Any that come are dropped.
func (e *Engine) declineLocked(t *transfer) {
	if t.request.group.Closed.Load() {
		e.replyLocked(t.peer, frame.Refused, &t.head, false)
	} else {
		e.replyLocked(t.peer, frame.CTS, &t.head, false)
	}
}

// key is that of the message that h begins.
func key(h *frame.Head) match.Key { return match.Key{Source: h.Source, Tag: h.Tag} }
