package rma

import (
	"context"
	"errors"
	"sync"

	"github.com/shmcomm/shmcomm/comm"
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
// The data of a long put or get is a stream instead, straight between the socket and the memory, and the
// frame's Flag says so. The frame has the op in Tag, the offset in Address and the operands in Call.
// An answer has the origin's id with answerBit set. A target whose window is closed or broken says that instead.
const answerBit = 1 << 63

// outcomes holds the room for the answers to atomic accesses, which must be on the heap.
var outcomes = sync.Pool{New: func() any { return new(outcome) }}

// tryAfar tries an access on another host, and waits for the answer. The target cannot wait for a part that is locked.
func (w *window) tryAfar(ctx context.Context, name string, a *access) (outcome, error) {
	result := outcomes.Get().(*outcome)
	defer outcomes.Put(result)
	*result = outcome{}
	w.group.Engine.Lock()
	defer w.group.Engine.Unlock()
	r := w.startAfarLocked(a, result, link.Now)
	if !r.Done() {
		if err := r.WaitLocked(ctx, name); err != nil {
			r.FailLocked(err)
		}
	}
	_, err := r.FinishLocked()
	if err != nil && !errors.Is(err, comm.ErrPeerGone) {
		w.abandoned.Store(a.rank, true)
	}
	return *result, err
}

// startAfarLocked returns a request that may be done. Only an atomic access needs a result.
func (w *window) startAfarLocked(a *access, result *outcome, pace link.Pace) *engine.Request {
	g := w.group
	if err := w.reachLocked(a.rank); err != nil {
		return g.EndedLocked(err)
	}
	h := frame.Of(frame.Access)
	h.ID, h.Tag, h.Address, h.Size = g.Engine.NewIDLocked(), int32(a.op), uintptr(a.at*w.element), int64(a.count*w.element)
	h.Call.Call = frame.Call{a.operands[0], a.operands[1]}
	long := a.isStreamed(g.Members[a.rank], pace)
	switch h.Flag = frame.FlagIf(long); {
	case a.op.isAtomic():
		g.TellLocked(a.rank, &h, a.data, pace)
		return g.ExpectLocked(a.rank, h.ID|answerBit, sys.BytesOf(result), false)
	case a.op == opPut && long:
		g.TellLocked(a.rank, &h, nil, link.Now)
		return g.StreamLocked(a.rank, h.ID, a.data)
	case a.op == opPut:
		g.TellLocked(a.rank, &h, a.data, pace)
		return g.ExpectLocked(a.rank, h.ID|answerBit, nil, false)
	default:
		g.TellLocked(a.rank, &h, nil, pace)
		return g.ExpectLocked(a.rank, h.ID|answerBit, a.data, long)
	}
}

// isStreamed reports whether a's data goes as a stream. A frame that has to wait for room in a link is
// copied, and started requests may be any number. So those that may wait are streams unless they are small.
// A get's origin cannot tell whether its answer will.
func (a *access) isStreamed(target *engine.Peer, pace link.Pace) bool {
	const small = 16 << 10
	mayWait := pace == link.InBurst && (a.op == opGet || target.QueuedLocked())
	return !a.op.isAtomic() && (len(a.data) > target.EagerLimit() || mayWait && len(a.data) > small)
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
	long, carried := h.Flag != 0, uint64(0)
	if op == opAccumulate || op == opPut && !long {
		carried = size
	}
	atomic := w.kind != atomics.None && (offset|size)%uint64(w.element) == 0 && (op == opAccumulate || size == uint64(w.element))
	if uint32(op) >= uint32(ops) || op.isAtomic() && !atomic || uint64(len(body)) != carried || from.Link == nil ||
		long && (op.isAtomic() || size == 0) || !long && size > uint64(max(from.EagerLimit(), 8)) ||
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
	case op == opPut:
		sys.Write(memory, body)
		g.Engine.PostLocked(from, &answer, nil, link.Now)
	default:
		if g.Troubled.Load() || own.lock.holder.Load() != 0 {
			w.reclaimLocked(own)
		}
		w.outcome = w.tryAtomic(own, memory, op, body, [2]uint64(h.Call.Call[:]))
		g.Engine.PostLocked(from, &answer, sys.BytesOf(&w.outcome), link.Now)
	}
	return nil
}
