package engine

import (
	"math"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// These two do the commonest send and receive, a small message between
// neighbors, without making a request. If anything is unusual or wrong they do
// nothing and report false, and the caller goes on to the general call.

// QuickSend is Send for an eager message that has room in its lane. G may be nil.
func (g *Group) QuickSend(data []byte, count int, elements *datatype.Info, to, tag int) bool {
	if g == nil || uint(to) >= uint(len(g.members)) || uint(tag|count) > math.MaxInt32 || !elements.Plain {
		return false
	}
	e, p := g.engine, g.members[to]
	if len(data) > p.quickLimit {
		return false
	}
	e.mu.Lock()
	if g.err != nil || p.writing {
		e.mu.Unlock()
		return false
	}
	// Reserve starts to fetch the line, so the other checks come after it.
	out := p.neighbor.Out.Own()
	raw, body, ok := out.Reserve(envelopeSize, len(data))
	ok = ok && g.absence.count == 0 && p.queue.empty() && e.config.Sizes.affords(p.owed[userTraffic], len(data)) && !e.host.HasNews()
	if ok {
		// The receiver is polling the head's line, so touch it last and all at once.
		e.output.copier.Copy(body, data)
		h := sys.At[envelope](raw)
		h.group, h.typeID, h.tag, h.source = g.id, elements.ID, int32(tag), int32(g.rank)
		h.count, h.local, h.kind, h.traffic = uint32(count), uint16(e.self.neighbor.Rank), frameEager, userTraffic
		out.Commit()
		p.neighbor.Wake()
		p.owed[userTraffic] += len(data) + messageOverhead
		p.sentTo = true
		g.followLocked(to)
	}
	e.mu.Unlock()
	return ok
}

// QuickRecv is Recv for a message that is next in its lane, or soon will be.
// It posts no receive, so one that another goroutine starts meanwhile comes
// first. G may be nil.
func (g *Group) QuickRecv(dst []byte, capacity int, elements *datatype.Info, from, tag int) (gotTag, count int, ok bool) {
	if g == nil || uint(from) >= uint(len(g.members)) || !elements.Plain || uint(tag) > math.MaxInt32 && tag != AnyTag {
		return 0, 0, false
	}
	e, p := g.engine, g.members[from]
	if p.quickLimit < 0 {
		return 0, 0, false
	}
	in, q, want := p.inbox, &g.queues[userTraffic], pattern{int32(from), int32(tag)}
	e.mu.Lock()
	next := g.nothingAheadLocked(want)
	if next && !in.lane.Ready() && e.mayIdleLocked() && e.spinOnLaneLocked(in) {
		next = g.nothingAheadLocked(want)
	}
	if next && !in.blocked.Load() {
		if raw, body, _, _ := in.lane.Peek(); len(raw) == envelopeSize {
			h := sys.At[envelope](raw)
			gotTag, count = int(h.tag), int(h.count)
			ok = h.group == g.id && h.typeID == elements.ID && h.kind == frameEager && h.traffic == userTraffic &&
				want.accepts(h.source, h.tag) && gotTag >= 0 && count <= capacity && len(body) == count*elements.Size &&
				(q.receives.list.empty() || q.receives.find(h.source, h.tag) == nil)
			if ok {
				copy(dst, body)
				in.lane.Release()
				q.noteMatch(math.MaxUint64, h.source, h.tag)
				p.activity++
				if p.free(userTraffic, len(body), &e.config.Sizes) {
					e.returnCreditLocked(p, userTraffic)
				}
				e.host.MadeRoom()
			}
		}
	}
	e.mu.Unlock()
	return gotTag, count, ok
}

// nothingAheadLocked reports whether a new receive would have to wait for a frame.
func (g *Group) nothingAheadLocked(want pattern) bool {
	arrivals := &g.queues[userTraffic].arrivals
	return g.err == nil && g.absence.count == 0 && (arrivals.list.empty() || arrivals.find(want) == nil)
}

// mayIdleLocked reports whether a call may spin briefly without making progress for others.
func (e *Engine) mayIdleLocked() bool {
	d := &e.duty
	return d.spinRounds > 0 && d.outside == 0 && !d.keeperArmed && len(e.output.backlog) == 0 && !e.mover.hasWork()
}

// spinOnLaneLocked waits a few microseconds at most for a frame in any lane. It
// keeps the lock for the first round, which is all that a prompt reply takes,
// and reports whether it let go after that.
func (e *Engine) spinOnLaneLocked(in *inbox) bool {
	e.duty.waits++
	for range spinsPerRound {
		sys.Pause()
		if in.lane.Ready() {
			return false
		}
	}
	spins := e.duty.spinRounds * spinsPerRound
	e.users.add()
	e.mu.Unlock()
	for ; spins > 0 && !in.lane.Ready(); spins-- {
		if spins%8 == 0 && e.hasArrivals() {
			break
		}
		sys.Pause()
	}
	e.mu.Lock()
	e.users.done()
	return true
}
