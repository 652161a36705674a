package engine

import (
	"bytes"
	"context"

	"github.com/shmcomm/shmcomm/internal/fault"
)

// There is one way to cancel, whether by Cancel or by a context. A receive that
// has matched nothing, or a send still in its queue, just ends. Once an offer
// has gone, only the receiver decides whether it has matched, since only there
// is that decision in order with every other match:
//
//	sender                          receiver
//	recall     ------------------>  has it matched? Then it goes on as usual. If not,
//	           <------------------  recalled: it is set aside
//	withdraw   ------------------>  it is forgotten, and the send ends cancelled
//
// A neighbor records its decision in the offer's slot, so there the sender reads
// the answer without asking.
//
// A blocking call cannot wait for ever for a peer that is stopped. After
// Timing.Patience with no sign of life it stops waiting, in a way that is right
// whatever the peer turns out to have decided:
//
//   - A send that no other message on its group has followed withdraws. A receive
//     that had matched it goes back to its place. Only a wildcard can have been
//     passed meanwhile, by another sender's message, and then it fails instead.
//   - Any other send promises the message instead. It renews the offer, copies
//     its buffer and returns nil. A synchronous one cannot, since nil would say that
//     it has matched, and so it breaks the communicator.
//   - A receive loses its message, and so breaks the communicator. One that
//     could not take the message anyway just says why.

// cancelLocked ends r with cause, now or soon, unless it has matched or is a task.
func (e *Engine) cancelLocked(r *request, cause error) {
	if r.deserted {
		r.deserted, r.err = false, cause
	}
	if r.state == done || r.cancelled != nil {
		return
	}
	r.cancelled = cause
	switch {
	case r.state == posted || r.state == probing || r.state == queued:
		e.failLocked(r, cause)
	case r.recalling():
		e.replyLocked(r.peer, frameRecall, &r.head)
	case r.state == offered && e.withdrawSlotLocked(r):
		e.failLocked(r, cause)
	}
}

// recalling reports whether r is a cancelled send that waits for its receiver's answer.
func (r *request) recalling() bool {
	return r.cancelled != nil && r.state == offered && r.head.slot == 0
}

// withdrawSlotLocked reports whether r's slot shows that it has not matched, and now never will.
func (e *Engine) withdrawSlotLocked(r *request) bool {
	h := &r.head
	if h.slot == 0 || !e.ownSlot(h).Withdraw() {
		return false
	}
	e.releaseSlotLocked(r.peer, h)
	h.slot = 0
	return true
}

// abandonLocked stops the receiver from trusting r's buffer. It reports false if
// the receiver has already copied it all.
func (e *Engine) abandonLocked(r *request) bool {
	return r.head.slot == 0 || e.ownSlot(&r.head).Abandon()
}

// withdrawLocked ends a transfer from the sender's side, however far it has
// got. It reports false if the receiver has the whole message even so.
func (e *Engine) withdrawLocked(r *request) bool {
	p, g := r.peer, r.group
	lost := g != nil && g.err != nil
	stopped := !lost && e.withdrawSlotLocked(r) || e.abandonLocked(r)
	e.endSendLocked(r)
	// Of a broken group the receiver will hear, with the cause, and should not hear this first.
	if !lost || g.closed.Load() {
		e.notifyLocked(p, &head{envelope: envelope{kind: frameWithdraw}, transfer: r.head.transfer, flag: flagIf(lost)}, nil)
	} else if r.head.isSentAhead() && p.holds() { // its offer, and frames before that, were to go with its chunk
		p.remote.stream.Push()
		e.noteUnsentLocked(p.remote)
	}
	return stopped
}

func (e *Engine) onRecallLocked(p *peer, h *head) {
	if m := p.offers[h.transfer]; m != nil && !m.setAside {
		m.queue.unlink(m)
		m.setAside = true
		e.replyLocked(p, frameRecalled, h)
	}
}

func (e *Engine) onRecalledLocked(p *peer, h *head) {
	if r := p.sends[h.transfer]; r != nil && r.recalling() {
		e.failLocked(r, r.cancelled)
	}
}

func (e *Engine) onRenewLocked(p *peer, h *head) error {
	m := p.offers[h.transfer]
	if m == nil || !m.setAside {
		return nil
	}
	offer := m.head
	m.discard()
	return e.onMessageLocked(p, &offer, nil)
}

func (e *Engine) onWithdrawLocked(p *peer, h *head) {
	e.settleLocked()
	lost := h.flag != 0
	if m := p.offers[h.transfer]; m != nil {
		if m.head.usesBudget() {
			e.creditLocked(p, m.head.traffic, len(m.body))
		}
		if !lost {
			m.discard()
			return
		}
		if m.head.slot != 0 {
			e.replyLocked(p, frameTaken, &m.head) // frees the slot
		}
		m.lose()
		return
	}
	r := p.receives[h.transfer]
	switch {
	case r == nil:
	case r.isService():
		e.failLocked(r, nil)
	case r.head.kind == frameAccess:
		e.failLocked(r, e.cutShortLocked(r))
	case r.state == pulling:
		r.withdrawn = true
	case lost || r.touched:
		e.failLocked(r, e.cutShortLocked(r))
	case r.cancelled != nil:
		e.failLocked(r, r.cancelled)
	case r.passed:
		g := r.group
		e.failLocked(r, fault.New(fault.ErrAborted, "%s took back the message that this receive had matched, and a later call has found the next", g.nameOf(r.status.Source)))
	default:
		e.endReceiveLocked(r)
		r.peer, r.status, r.err = nil, Status{}, nil
		e.seekLocked(r)
	}
}

// giveUpLocked cancels the request of a blocking call, and waits until it is done.
func (e *Engine) giveUpLocked(name string, r *request, cause error) {
	e.cancelLocked(r, cause)
	for r.state != done {
		p := r.peer
		before := p.activity
		grace, cancel := context.WithTimeout(context.Background(), e.config.Timing.Patience)
		_ = e.awaitLocked(grace, name, r) // r's state tells
		cancel()
		e.pollLocked() // this process may have been the one that stood still
		e.settleLocked()
		e.handOverLocked()
		switch {
		case r.state == done || r.state == pulling || r.state == allocating || p.activity != before:
		case r.err != nil:
			e.failLocked(r, r.err)
		case r.receive:
			g := r.group
			e.failLocked(r, cause)
			g.breakOffLocked(fault.New(cause, "a receive from %s was cancelled in the middle of its message: %v", g.nameOf(r.status.Source), cause))
		case r.recalling() && r.isLast():
			e.failLocked(r, cause)
		case r.recalling() && r.binding:
			g := r.group
			g.breakOffLocked(fault.New(cause, "a synchronous send was cancelled, and %s does not say whether it has matched: %v", g.nameOf(int(r.want.source)), cause))
		default:
			e.detachLocked(r)
		}
	}
}

// detachLocked completes a send by handing what is left to an orphan with a copy
// of its buffer. It lets go of the lock to make the copy.
func (e *Engine) detachLocked(r *request) {
	buf := r.buf
	e.users.add()
	e.mu.Unlock()
	kept := bytes.Clone(buf)
	e.mu.Lock()
	defer e.users.done()
	e.settleLocked()
	if r.state == done {
		return
	}

	p, state, recalling := r.peer, r.state, r.recalling()
	unfinished := e.abandonLocked(r)
	e.endSendLocked(r)
	e.completeLocked(r, nil)
	if !unfinished {
		return
	}
	rest := e.newRequestLocked(nil)
	rest.peer, rest.head, rest.moved, rest.buf, rest.orphan, rest.state = p, r.head, r.moved, kept, true, offered
	p.sends[rest.head.transfer] = rest
	if state == streaming {
		e.startStreamLocked(rest)
	}
	if recalling {
		e.replyLocked(p, frameRenew, &rest.head)
		r.group.followLocked(int(r.want.source))
	}
	e.startLocked(rest)
}
