package rma

import (
	"context"
	"sync"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/member"
	"github.com/shmcomm/shmcomm/internal/reduce/atomics"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A neighbor's part is mapped, so only a link carries frames. Whoever reads the target's
// link serves them, so its program may be computing or asleep.
//
//	origin                          target
//	Access     ------------------>  checks the bounds, and does it
//	           <------------------  Data: the answer, which may be empty
//
// The data of a put or a get that is longer than an eager message is a stream instead, straight between
// the socket and the memory. The frame has the op in Tag, the offset in Address and the operands in Call.
// An answer has the origin's id with answerBit set. A target whose window is closed or broken says that instead.
const answerBit = 1 << 63

// answers holds the room for the answer to an Add or a CompareAndSwap, which must be on the heap.
var answers = sync.Pool{New: func() any { return new(uint64) }}

// accessAfar does an access on another host, and waits for it.
func (w *window) accessAfar(ctx context.Context, name string, a access) (old uint64, err error) {
	e := w.group.Engine
	if a.op == opAdd || a.op == opCompareAndSwap {
		answer := answers.Get().(*uint64)
		defer func() {
			old = *answer
			answers.Put(answer)
		}()
		a.data = sys.BytesOf(answer)[:w.element]
		*answer = 0
	}
	e.Lock()
	defer e.Unlock()
	for rest := a.data; ; a.at += len(a.data) / w.element {
		if a.op == opAccumulate { // the target adds under its lock, so much to add goes a piece at a time
			a.data = rest[:min(len(rest), max(w.group.Members[a.rank].EagerLimit()&^7, 8))]
		}
		r := w.startAfarLocked(&a, link.Now)
		if !r.Done() {
			if err := r.WaitLocked(ctx, name); err != nil {
				r.FailLocked(err)
			}
		}
		if _, err = r.FinishLocked(); err != nil || len(rest) == len(a.data) {
			return 0, err
		}
		rest = rest[len(a.data):]
	}
}

// startAfarLocked returns a request that may be done.
func (w *window) startAfarLocked(a *access, pace link.Pace) *engine.Request {
	g := w.group
	if err := w.reachLocked(a.rank); err != nil {
		return g.EndedLocked(err)
	}
	h := frame.Of(frame.Access)
	h.ID, h.Tag, h.Address, h.Size = g.Engine.NewIDLocked(), int32(a.op), uintptr(a.at*w.element), int64(len(a.data))
	h.Call.Call = frame.Call{a.operands[0], a.operands[1]}
	switch long := len(a.data) > g.Members[a.rank].EagerLimit(); {
	case a.op == opPut && long:
		g.TellLocked(a.rank, &h, nil, link.Now)
		return g.StreamLocked(a.rank, h.ID, a.data)
	case a.op == opPut || a.op == opAccumulate:
		g.TellLocked(a.rank, &h, a.data, pace)
		return g.ExpectLocked(a.rank, h.ID|answerBit, nil, false)
	default:
		g.TellLocked(a.rank, &h, nil, pace)
		return g.ExpectLocked(a.rank, h.ID|answerBit, a.data, long && a.op == opGet)
	}
}

// expose serves other hosts' accesses to this rank's part, until the window's group is closed or broken.
func (w *window) expose() {
	g := member.Of(w.group)
	e := g.Engine
	e.Lock()
	defer e.Unlock()
	if g.Err == nil {
		e.Serving++
		g.HandleLocked(frame.Access, w.serveLocked)
		g.OnShutDownLocked(sync.OnceFunc(func() {
			e.Serving--
			g.HandleLocked(frame.Access, nil)
		}))
	}
}

// serveLocked is the target's side. It trusts nothing in the frame.
func (w *window) serveLocked(h *frame.Head, body []byte) error {
	g, origin := w.group, int(h.Source)
	own, from := &w.parts[g.Rank()], g.Members[origin]
	op, offset, size := op(h.Tag), uint64(h.Address), uint64(h.Size)
	long, carried := size > uint64(from.EagerLimit()), uint64(0)
	if op == opAccumulate || op == opPut && !long {
		carried = size
	}
	atomic := w.kind != atomics.None && (offset|size)%uint64(w.element) == 0 && (op == opAccumulate || size == uint64(w.element))
	if uint32(op) >= uint32(ops) || op > opPut && !atomic || uint64(len(body)) != carried || from.Link == nil ||
		offset > uint64(len(own.memory)) || size > uint64(len(own.memory))-offset ||
		h.ID >= answerBit || from.IDInUseLocked(h.ID|answerBit, h.ID) {
		return frame.ErrBad
	}
	memory := own.memory[offset:][:size]
	if sys.Race && op == opGet { // system calls may do the copying, unseen
		sys.RaceRead(memory)
	} else if sys.Race && op == opPut {
		sys.RaceWrite(memory)
	}
	answer := frame.Of(frame.Data)
	answer.Traffic, answer.ID = frame.Unmatched, h.ID|answerBit
	switch {
	case op == opPut && long:
		g.ExpectLocked(origin, h.ID, memory, true).ForgetLocked()
	case op == opGet && long:
		g.StreamLocked(origin, answer.ID, memory).ForgetLocked()
	case op == opGet:
		g.Engine.PostLocked(from, &answer, memory, link.Now)
	default:
		w.oldBits = w.apply(own, memory, op, body, [2]uint64(h.Call.Call[:]))
		g.Engine.PostLocked(from, &answer, sys.BytesOf(&w.oldBits)[:size-carried], link.Now)
	}
	return nil
}
