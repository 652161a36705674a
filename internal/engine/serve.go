package engine

import (
	"bytes"
	"maps"
	"slices"

	"github.com/shmcomm/shmcomm/internal/reduce/atomics"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// This is the target's side of access.go. Whoever reads the link serves it: a call that
// is waiting, or else the porter. So the program may be computing or asleep.

// touched returns the bytes that an access asks for, or reports false if it makes no sense.
func (x *exposure) touched(h *head, body []byte) ([]byte, bool) {
	op, offset, size, carried := AccessOp(h.tag), uint64(h.address), uint64(h.size), uint64(0)
	switch {
	case op == Add || op == CompareAndSwap:
		size = uint64(x.kind.Size())
	case op == Accumulate || op == Put && !h.isStreamedPut():
		carried = size
	}
	sound := x.open && uint32(op) < uint32(accessOps) && uint64(len(body)) == carried && h.transfer < answerBit &&
		offset <= uint64(len(x.memory)) && size <= uint64(len(x.memory))-offset &&
		(op == Put && size > 0 || !h.isStreamedPut()) &&
		(op == Get || op == Put || x.kind != atomics.None && (offset|size)%uint64(x.kind.Size()) == 0)
	if !sound {
		return nil, false
	}
	return x.memory[offset:][:size], true
}

func (e *Engine) onAccessLocked(p *peer, h *head, body []byte) error {
	g := e.groups.find(h.group)
	if g == nil || g.err != nil {
		e.onAskLocked(p, &head{envelope: h.envelope}) // which tells it why
		return nil
	}
	memory, sound := g.exposed.touched(h, body)
	if !sound || p.remote == nil || !g.sentBy(h, p) || p.receives[h.transfer] != nil || p.sends[h.transfer|answerBit] != nil {
		return errBadFrame
	}
	switch op := AccessOp(h.tag); {
	case h.isStreamedPut():
		r := e.newServiceLocked(p, h, memory)
		r.receive, r.state = true, receiving
		put(&p.receives, h.transfer, r)
	case op == Get && len(memory) > p.eagerLimit:
		r := e.newServiceLocked(p, h, memory)
		r.head.transfer |= answerBit
		put(&p.sends, r.head.transfer, r)
		e.startStreamLocked(r)
		e.startLocked(r)
	case op == Get:
		if sys.Race { // a system call may do the reading, unseen
			sys.RaceRead(memory)
		}
		e.answerLocked(p, h.transfer, memory)
	default:
		p.remote.oldBits = op.apply(g.exposed.kind, memory, body, [2]uint64(h.call.Call[:]))
		answer := sys.BytesOf(&p.remote.oldBits)
		if op == Put || op == Accumulate {
			answer = nil
		}
		e.answerLocked(p, h.transfer, answer)
	}
	return nil
}

// newServiceLocked returns the orphan that moves a long access's data.
func (e *Engine) newServiceLocked(p *peer, h *head, memory []byte) *request {
	r := e.newRequestLocked(nil)
	r.peer, r.head, r.buf, r.orphan = p, *h, memory, true
	if sys.Race && h.isStreamedPut() { // system calls do the copying, unseen
		sys.RaceWrite(memory)
	} else if sys.Race {
		sys.RaceRead(memory)
	}
	return r
}

func answerTo(transfer uint64) head {
	return head{envelope: envelope{kind: frameChunk, group: transfer | answerBit}}
}

// answerLocked is for an access that is being read. Its answer shares a write
// with those of the rest that have come, in pushAnswersLocked. It does not keep body.
func (e *Engine) answerLocked(p *peer, transfer uint64, body []byte) {
	h := answerTo(transfer)
	if p.queue.empty() && p.hold(&h, body) {
		p.remote.answersHeld = true
	} else if !p.queue.empty() || !e.writeLocked(p, &h, body) {
		if len(body) <= 8 { // a longer one is the exposed memory itself, which can be read later
			body = bytes.Clone(body)
		}
		e.notifyLocked(p, &h, body)
	}
}

// pushAnswersLocked follows the reading of p's link.
func (e *Engine) pushAnswersLocked(p *peer) {
	r := p.remote
	if r.answersHeld && p.holds() {
		r.stream.Push()
		e.noteUnsentLocked(r)
	}
	r.answersHeld = false
}

// streamedInLocked is for the orphan of a long put, once it has all the data.
func (e *Engine) streamedInLocked(r *request) {
	if sys.Race {
		sys.RaceWrite(r.buf)
	}
	sys.Fence()
	h := answerTo(r.head.transfer)
	e.notifyLocked(r.peer, &h, nil)
}

// endExposureLocked is for a group that has just been closed or broken. Its memory may soon
// be blank, so the accesses that still need it get the reason in place of an answer.
func (g *Group) endExposureLocked() {
	e, memory := g.engine, g.exposed.memory
	g.exposed = exposure{}
	e.duty.exposures--
	e.settleLocked()
	for member, p := range g.members {
		unserved := slices.Concat(slices.Collect(p.queue.all), slices.Collect(maps.Values(p.sends)), slices.Collect(maps.Values(p.receives)))
		unserved = slices.DeleteFunc(unserved, func(r *request) bool { return !r.orphan || !sys.Overlap(r.buf, memory) })
		if len(unserved) > 0 {
			e.onAskLocked(p, &head{envelope: envelope{group: g.id, source: int32(member)}})
		}
		for _, r := range unserved {
			e.failLocked(r, nil)
		}
	}
}

// isService reports whether r, which may be nil, is the orphan that moves a long access's data.
func (r *request) isService() bool { return r != nil && r.orphan && r.head.kind == frameAccess }
