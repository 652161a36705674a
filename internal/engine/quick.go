package engine

import (
	"math"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/sys"
	"github.com/shmcomm/shmcomm/shm"
)

// These two do the commonest send and receive, a small message between
// neighbors with nothing else going on, without making a request. If anything
// is unusual or wrong they do nothing and report false, and the caller goes on
// to the general call. They take the lock, and g may be nil.

// QuickSend is Send for an eager message that has room in its lane.
func (g *Group) QuickSend(data []byte, count int, elements *datatype.Info, to, tag int) bool {
	if g == nil || uint(to) >= uint(len(g.members)) || uint(tag|count) > math.MaxInt32 || !elements.Plain {
		return false
	}
	e, p := g.engine, g.members[to]
	if len(data) > p.quickLimit {
		return false
	}
	e.mu.Lock()
	if g.err != nil {
		e.mu.Unlock()
		return false
	}
	// Reserve starts to fetch the line, so the other checks come after it.
	raw, body, ok := p.writer.Reserve(envelopeSize, len(data))
	owed := p.owed[userTraffic] + len(data) + messageOverhead
	if ok = ok && g.absent == 0 && p.queue.first == nil && owed <= e.config.Sizes.Budget && !e.hasNews(); ok {
		// The receiver is polling the head's line, so touch it last and all at once.
		e.stager.copy(body, data)
		h := sys.At[envelope](raw)
		h.group, h.typeID, h.tag, h.source = g.id, elements.ID, int32(tag), int32(g.rank)
		h.count, h.place, h.kind, h.traffic = uint32(count), uint16(e.self.place), frameEager, userTraffic
		p.writer.Commit()
		p.block.ring()
		p.owed[userTraffic], p.sentTo = owed, true
	}
	e.mu.Unlock()
	return ok
}

// QuickRecv is Recv for a message that is next in its lane, or soon will be.
// While it spins it has not begun, as far as other receives can tell.
func (g *Group) QuickRecv(dst []byte, capacity int, elements *datatype.Info, from, tag int) (gotTag, count int, ok bool) {
	if g == nil || uint(from) >= uint(len(g.members)) || !elements.Plain {
		return 0, 0, false
	}
	e, p := g.engine, g.members[from]
	if p.quickLimit < 0 {
		return 0, 0, false
	}
	e.mu.Lock()
	if g.undisturbed() && !p.reader.Ready() && e.spinRounds > 0 && e.parked == 0 && e.outside == 0 && !e.hasWork() {
		e.spinOnLane(p.reader)
	}
	if g.undisturbed() {
		if raw, body, _, _ := p.reader.Peek(); len(raw) == envelopeSize {
			h := sys.At[envelope](raw)
			gotTag, count = int(h.tag), int(h.count)
			ok = h.group == g.id && h.typeID == elements.ID && h.kind == frameEager && h.traffic == userTraffic &&
				int(h.source) == from && (gotTag == tag || tag == AnyTag) && gotTag >= 0 &&
				count <= capacity && len(body) == count*elements.Size
			if ok {
				copy(dst, body)
				p.reader.Release()
				e.credit(p, userTraffic, len(body))
				e.self.block.wantRoom.wake(e.local)
			}
		}
	}
	e.mu.Unlock()
	return gotTag, count, ok
}

// spinOnLane waits a few microseconds at most for a frame in any lane. It keeps
// the lock for the first round, which is all that a prompt reply takes.
func (e *Engine) spinOnLane(lane *shm.Reader) {
	for range spinsPerRound {
		if sys.Pause(); lane.Ready() {
			return
		}
	}
	e.users++
	e.mu.Unlock()
	for spins := e.spinRounds * spinsPerRound; spins > 0 && !lane.Ready(); spins-- {
		if spins%8 == 0 && e.hasArrivals() {
			break
		}
		sys.Pause()
	}
	e.mu.Lock()
	e.dropUser()
}

// undisturbed reports whether a new receive would get the next message in a lane.
func (g *Group) undisturbed() bool {
	queue := &g.queues[userTraffic]
	return g.err == nil && g.absent == 0 && queue.posted.list.first == nil && queue.arrived.list.first == nil
}
