package engine

import (
	"bytes"
	"context"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/frame"
)

// There is one way to cancel, whether by Cancel or by a context. A receive that has matched
// nothing, or a send still in its queue, just ends. Once an RTS has gone, only the receiver
// decides whether it has matched, since only there is that decision in order with every other:
//
//	sender                          receiver
//	Recall     ------------------>  has it matched? Then it goes on as usual. If not,
//	           <------------------  Recalled: it is set aside
//	Withdraw   ------------------>  it is forgotten, and the send ends cancelled
//
// A neighbor records its decision in the RTS's slot, so there the sender reads the answer without asking.
//
// A blocking call cannot wait for ever for a peer that is stopped. After Timing.Patience with no
// sign of life it stops waiting, in a way that is right whatever the peer turns out to have decided:
//
//   - A send that no other message on its group has followed withdraws. A receive that had matched
//     it is posted again, in its old place. Only a wildcard can have been passed meanwhile, by a later
//     call that found another sender's message. So it is tentative until data comes, and if passed it fails.
//   - Any other send promises the message instead. It renews the RTS, copies its buffer and returns
//     nil. A synchronous one cannot, since nil would say that it has matched, and so it breaks the communicator.
//   - A receive loses its message, and so breaks the communicator. One that could not take it anyway just says why.

var errCancelled = context.Canceled

// cancelLocked ends r with cause, now or soon, unless it has matched or is an Op.
func (e *Engine) cancelLocked(r *Request, cause error) {
	switch t := r.transfer; {
	case r.deserted:
		r.deserted, r.err = false, cause
	case r.state == posted:
		r.FailLocked(cause)
	case t == nil || t.cancelled != nil || t.raw:
	default:
		if t.cancelled = cause; t.recalling() {
			e.replyLocked(t.peer, frame.Recall, &t.head, false)
		} else if t.state == queued || t.state == offered && e.withdrawSlotLocked(t) {
			e.failLocked(t, cause)
		}
	}
}

// recalling reports whether t is a cancelled send that waits for its receiver's answer.
func (t *transfer) recalling() bool {
	return t.cancelled != nil && t.state == offered && t.head.Slot == 0
}

// withdrawSlotLocked reports whether t's slot shows that it has not matched, and now never will.
func (e *Engine) withdrawSlotLocked(t *transfer) bool {
	h := &t.head
	if h.Slot == 0 || !e.ownSlot(t).Withdraw() {
		return false
	}
	e.slots.Release(t.peer.Neighbor, int(h.Slot), h.ID)
	h.Slot = 0
	return true
}

// abandonLocked stops the receiver from trusting t's buffer. It reports false if the receiver has already copied it all.
func (e *Engine) abandonLocked(t *transfer) bool { return t.head.Slot == 0 || e.ownSlot(t).Abandon() }

// withdrawLocked ends a transfer from the sender's side, however far it has got.
// It reports false if the receiver has the whole message even so.
func (e *Engine) withdrawLocked(t *transfer) bool {
	lost := t.request != nil && t.request.group.Err != nil
	stopped := !lost && e.withdrawSlotLocked(t) || e.abandonLocked(t)
	// Of a broken group the receiver will hear, with the cause, and should not hear this first.
	if !lost || t.request.group.Closed.Load() {
		e.replyLocked(t.peer, frame.Withdraw, &t.head, lost)
	}
	return stopped
}

func (e *Engine) onRecallLocked(p *Peer, h *frame.Head) {
	if m := p.unmatched[h.ID]; m != nil && m.Queued() {
		e.queueOf(m).unexpected.Remove(m)
		e.replyLocked(p, frame.Recalled, h, false)
	}
}

func (e *Engine) onRecalledLocked(p *Peer, h *frame.Head) {
	if t := p.sends[h.ID]; t != nil && t.recalling() {
		e.failLocked(t, t.cancelled)
	}
}

func (e *Engine) onRenewLocked(p *Peer, h *frame.Head) error {
	m := p.unmatched[h.ID]
	if m == nil || m.Queued() {
		return nil
	}
	defer m.Free()
	delete(p.unmatched, h.ID)
	return e.onMessageLocked(p, &m.Head, m.Body)
}

func (e *Engine) onWithdrawLocked(p *Peer, h *frame.Head) {
	e.SettleLocked()
	lost := h.Flag != 0
	if m := p.unmatched[h.ID]; m != nil {
		if lost && m.Head.Slot != 0 {
			e.replyLocked(p, frame.Done, &m.Head, false) // frees the slot
		}
		e.dropUnmatchedLocked(p, m, lost)
		return
	}
	switch t := p.receives[h.ID]; {
	case t == nil:
	case lost || t.touched || t.raw:
		e.failLocked(t, t.lostErrorLocked())
	case t.cancelled != nil:
		e.failLocked(t, t.cancelled)
	case t.passed:
		e.failLocked(t, fault.New(fault.ErrAborted, "%s took back the message that this receive had matched, and a later call has found the next",
			t.request.group.Roster.NameOf(int(t.head.Source))))
	default:
		r := e.freeLocked(t)
		if q := r.queue(); !r.group.seekLocked(q, r) {
			r.state = posted
			q.posted.Restore(&r.entry)
			r.failIfHopelessLocked()
		}
	}
}

// pass is for a message that a receive or a probe of that order has been told of. No earlier receive may take it after that.
func (q *queue) pass(order uint64, h *frame.Head) {
	for t := range q.tentative.All {
		if entry := &t.request.entry; entry.Order < order && entry.Key.Accepts(key(h)) {
			t.passed = true
			t.confirm()
		}
	}
}

// touch notes that t's buffer may have changed, so that it can never match another message.
func (t *transfer) touch() {
	t.touched = true
	t.confirm()
}

// confirm ends t's being tentative.
func (t *transfer) confirm() {
	if t.tentative {
		t.tentative = false
		t.request.queue().tentative.Remove(&t.queueNode)
	}
}

// giveUpLocked cancels the request of a blocking call, and waits until it is done.
func (e *Engine) giveUpLocked(name string, r *Request, cause error) {
	g := r.group
	for e.cancelLocked(r, cause); r.state != done; {
		p := r.transfer.peer
		before := p.activity
		patience, cancel := context.WithTimeout(context.Background(), e.Config.Timing.Patience)
		_ = r.WaitLocked(patience, name) // r's state tells
		cancel()
		e.PollLocked() // this process may have been the one that stood still
		e.SettleLocked()
		switch t := r.transfer; {
		case t == nil || t.state == pulling || t.state == allocating || t.state == matched || p.activity != before:
		case t.err != nil:
			e.failLocked(t, t.err)
		case r.role == receiveRole:
			e.failLocked(t, cause)
			g.Roster.BreakLocked(fault.New(cause, "a receive from %s was cancelled in the middle of its message: %v", g.Roster.NameOf(r.Peer()), cause))
		case t.recalling() && t.number == g.sent[r.Peer()]:
			e.failLocked(t, cause)
		case t.recalling() && t.synchronous:
			g.Roster.BreakLocked(fault.New(cause, "a synchronous send was cancelled, and %s does not say whether it has matched: %v", g.Roster.NameOf(r.Peer()), cause))
		default:
			e.detachLocked(r)
		}
	}
	e.HandOverLocked()
}

// detachLocked completes a send, and leaves its transfer to go on from a copy of its buffer.
// It lets go of the lock to make the copy.
func (e *Engine) detachLocked(r *Request) {
	data := r.transfer.data
	e.RetainLocked()
	defer e.ReleaseLocked()
	e.Unlock()
	data = bytes.Clone(data)
	e.Lock()
	e.SettleLocked()
	t := r.transfer
	if t == nil {
		return
	}
	if !e.abandonLocked(t) {
		e.endLocked(t, nil)
		return
	}
	if t.recalling() {
		e.replyLocked(t.peer, frame.Renew, &t.head, false)
		r.group.sent[r.Peer()]++ // it now follows every other
	}
	t.request, t.data, t.cancelled, t.detached, r.transfer = nil, data, nil, true, nil
	r.CompleteLocked(nil)
}
