package engine

import (
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A Part is one message of a Task. Each member's are received in the order started.
type Part struct {
	Member int
	// Buffer is the message, or with a Packer only room for it. That room goes
	// unused when the message can be packed into a lane, or unpacked from one.
	Buffer []byte
	Packer *Packer
}

// A Packer moves a message whose data lies scattered. Its functions may run under
// the engine's lock, and must not call the engine.
type Packer struct {
	Pack   func(message []byte)
	Unpack func(message []byte)
}

// PartLimit is the longest part, to or from a member, that is eager and fits a tray.
// It is the same on both. Only for a neighbor, whose messages are cheap, is it also at most wish.
func (g *Group) PartLimit(member, wish int) int {
	p := g.members[member]
	if p.neighbor == nil {
		return p.eagerLimit
	}
	return min(p.eagerLimit, g.engine.host.Trays.Largest(), wish)
}

// Send starts a part.
func (t *Task) Send(part Part) {
	g := t.call.group
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if part.Packer != nil {
		if t.packInPlaceLocked(part) {
			return
		}
		e.mu.Unlock()
		part.Packer.Pack(part.Buffer)
		e.mu.Lock()
	}
	r, err := g.startSendLocked(&t.signature, &Buffer{Bytes: part.Buffer, Count: len(part.Buffer)}, part.Member, 0, t.blocking)
	if err != nil {
		r = g.endedLocked(Status{}, err)
	}
	if r != nil {
		t.addLocked(r)
	}
}

// Receive starts the other end of Send. The part is unpacked by the time that t's result is reported.
func (t *Task) Receive(part Part) {
	g := t.call.group
	g.engine.mu.Lock()
	defer g.engine.mu.Unlock()
	r := g.startReceiveLocked(&t.signature, &Buffer{Bytes: part.Buffer, Count: len(part.Buffer)}, nil, part.Member, 0)
	r.packer = part.Packer
	t.addLocked(r)
}

// TakeOne unpacks the next part that has come from a neighbor, if there is one. It never waits.
func (t *Task) TakeOne() {
	g := t.call.group
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	for lanes := e.lanesLocked(); lanes != 0; lanes &= lanes - 1 {
		lane := e.laneAtLocked(lanes)
		if in := &e.inboxes[lane]; in.ready() && g.unpackInPlaceLocked(in) {
			e.firstLane = lane + 1
			e.host.MadeRoom()
			return
		}
	}
}

// packInPlaceLocked is sendInPlaceLocked for a part. If it reports false it has done nothing.
func (t *Task) packInPlaceLocked(part Part) bool {
	g := t.call.group
	e, p, size := g.engine, g.members[part.Member], len(part.Buffer)
	if p.neighbor == nil || g.err != nil || g.absence.count > 0 || size > p.eagerLimit || p.writing || !p.queue.empty() ||
		!e.config.Sizes.affords(p.owed[collectiveTraffic], size) || e.host.HasNews() {
		return false
	}
	h := head{call: t.signature}
	h.group, h.source, h.count, h.local, h.kind, h.traffic = g.id, int32(g.rank), uint32(size), e.local, frameEager, collectiveTraffic
	raw, out := h.bytes(), &p.neighbor.Out
	if out.Shared() {
		out.Frequent()
	}
	headRoom, body, ok := out.Reserve(len(raw), size, true)
	if !ok {
		return false
	}
	p.charge(collectiveTraffic, size)
	sys.OwnAll(body[:min(size, ownAhead)])
	part.Packer.Pack(body)
	copy(headRoom, raw)
	commitFrame(out, headRoom)
	return true
}

// ownAhead is how much of a body is asked for before it is packed. The processor's own prefetching does the rest.
const ownAhead = 4 << 10

// awaitPartPromptLocked is awaitPromptLocked for a part, and unpacks messages where they lie.
// Where it may not spin it still takes those that have come.
func (e *Engine) awaitPartPromptLocked(r *request) bool {
	if r.state != posted {
		return false
	}
	e.duty.waits++
	spins := 1
	if r.group.mayHoldLocked(r.want.source) {
		spins = promptSpins
	}
	for ; spins > 0; spins-- {
		for lanes := e.lanesLocked(); lanes != 0; lanes &= lanes - 1 {
			in := &e.inboxes[e.laneAtLocked(lanes)]
			if !in.ready() {
				continue
			}
			if !r.group.unpackInPlaceLocked(in) {
				e.takeFrontLocked(in, false)
			}
			e.host.MadeRoom()
			if r.state != posted || e.mover.chunks > 0 {
				return r.state == done
			}
		}
		sys.Pause()
	}
	return false
}

// unpackInPlaceLocked gives the frame at the front of a lane to the part that waits for it
// with a Packer. If it is any other frame, or anything is amiss, it reports false.
func (g *Group) unpackInPlaceLocked(in *inbox) bool {
	e, q := g.engine, &g.queues[collectiveTraffic]
	var h head
	p, body, err := e.front(in, &h)
	if err != nil {
		e.overwrittenLocked(err)
	}
	if p == nil || p.fate != present || h.kind != frameEager || h.traffic != collectiveTraffic || h.group != g.id || !g.sentBy(&h, p) {
		return false
	}
	r := q.receives.find(h.source, h.tag)
	if r == nil || r.packer == nil || r.admit(&h, int(h.count), len(body)) != nil {
		return false
	}
	r.packer.Unpack(body)
	r.packer = nil
	in.lane.Release()
	e.noteReadLocked(in, p, len(body))
	p.activity++
	q.receives.remove(r)
	q.noteMatch(r.order, h.source, h.tag)
	e.creditLocked(p, collectiveTraffic, len(body))
	e.completeLocked(r, nil)
	return true
}

// isStaged reports whether a part that has succeeded holds its message in its buffer, still packed.
func (r *request) isStaged() bool { return r.packer != nil }

// unpackStagedLocked is for a task that has succeeded. It lets go of the lock.
func (t *Task) unpackStagedLocked() {
	e := t.call.group.engine
	e.handOverLocked()
	e.mu.Unlock()
	defer e.mu.Lock()
	for _, r := range t.call.batch {
		if r.isStaged() {
			r.packer.Unpack(r.buf)
		}
	}
}
