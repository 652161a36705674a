package engine

import (
	"math"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/ring"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Most messages are eager, go to a neighbor and meet a posted receive. Every
// kind of send and receive tries these first, which build and read the frame
// where it lies in the lane. If anything is unusual or wrong they do nothing and
// report false, and the frame goes the long way.

// cellBody is the longest body that shares a cell with its envelope.
const cellBody = ring.MaxHead - envelopeSize

// firstLineBody is the longest that shares a cache line with it.
const firstLineBody = cellBody - 64

// sendInPlaceLocked checks its own arguments. Exchange says that a receive is about to follow.
func (g *Group) sendInPlaceLocked(data []byte, count int, elements *datatype.Info, to, tag int, exchange bool) bool {
	if uint(to) >= uint(len(g.members)) || uint(tag|count) > math.MaxInt32 || g.err != nil || g.absence.count > 0 || len(g.lastOffers) > 0 {
		return false
	}
	e, p, size := g.engine, g.members[to], len(data)
	n := p.neighbor
	if n == nil || size > p.eagerLimit || p.writing || !p.queue.empty() || !e.config.Sizes.affords(p.owed[userTraffic], size) || e.host.HasNews() {
		return false
	}
	if own := n.Out.Own(); own != nil && size <= cellBody {
		if c := own.FreeCell(); c != nil {
			copy(c.Data[envelopeSize:], data)
			g.address(sys.At[envelope](c.Data[:]), count, elements, tag)
			own.CommitCell(c, envelopeSize, size)
			n.Out.Mark()
			p.charge(userTraffic, size)
			later := own.Ahead()
			sys.Own(&later.Data[0])
			if size > firstLineBody {
				sys.Own(&later.Data[ring.MaxHead-1])
			}
			n.Wake()
			return true
		}
	}
	if n.Out.Shared() {
		n.Out.Frequent()
	}
	raw, body, ok := n.Out.Reserve(envelopeSize, size, true)
	if !ok {
		return false
	}
	p.charge(userTraffic, size)
	// The receiver is polling the head's line, so touch it last and all at once.
	n.Out.Fill(body, data)
	g.address(sys.At[envelope](raw), count, elements, tag)
	commitFrame(&n.Out, raw)
	n.Out.Mark()
	if !exchange && size > cellBody && g.queues[userTraffic].receives.list.empty() {
		n.Out.Expect(size)
	}
	return true
}

// address fills in the envelope of an eager user message to a neighbor.
func (g *Group) address(h *envelope, count int, elements *datatype.Info, tag int) {
	h.group, h.typeID, h.tag, h.source = g.id, elements.ID, int32(tag), int32(g.rank)
	h.count, h.local, h.kind, h.traffic = uint32(count), g.engine.local, frameEager, userTraffic
}

// envelopeIn returns that of an eager user message, and nil for any other frame.
func envelopeIn(c *ring.Cell) *envelope {
	h := sys.At[envelope](c.Data[:])
	if headSize, _ := c.Sizes(); headSize == envelopeSize && h.kind&^onTray == frameEager && h.traffic == userTraffic {
		return h
	}
	return nil
}

// takeInPlaceLocked moves a message of g's, from c at the front of the lane, into the
// buffer of a receive that accepts it. If anything is amiss, the status is not Matched.
func (g *Group) takeInPlaceLocked(lane *ring.Reader, c *ring.Cell, data []byte, capacity int, elements *datatype.Info) Status {
	h := sys.At[envelope](c.Data[:])
	_, size := c.Sizes()
	var ticket hostmem.Ticket
	var tray []byte
	if h.kind&onTray != 0 {
		ticket = *sys.At[hostmem.Ticket](c.Data[envelopeSize:])
		if tray = g.engine.host.Trays.Body(ticket); tray == nil || size != hostmem.TicketSize {
			return Status{}
		}
		size = len(tray)
	}
	status := Status{int(h.source), int(h.tag), int(h.count), size*detailSize | detailMatched}
	if uint(status.Source) >= uint(len(g.members)) || status.Tag < 0 || h.typeID != elements.ID ||
		status.Count > capacity || size != status.Count*elements.Size || size > len(data) {
		return Status{}
	}
	e, p := g.engine, g.members[status.Source]
	if p.neighbor == nil || p.fate != present {
		return Status{}
	}
	if tray != nil {
		copy(data, tray)
		lane.ReleaseCell()
		e.host.Trays.Keep(p.neighbor, ticket)
	} else if size <= cellBody {
		copy(data, c.Data[envelopeSize:][:size])
		lane.ReleaseCell()
	} else if _, body, ok, _ := lane.Peek(); ok {
		copy(data, body)
		lane.Release()
		e.host.Trays.Heard(p.neighbor, size)
	} else {
		return Status{}
	}
	p.activity++
	if p.matched[userTraffic] += size + messageOverhead; p.matched[userTraffic] >= e.config.Sizes.creditStep() {
		e.returnCreditLocked(p, userTraffic)
	}
	return status
}

// deliverInPlaceLocked gives the frame in c, at the front of the lane, to a posted
// receive. It returns that receive's queue, or nil for false.
func (e *Engine) deliverInPlaceLocked(lane *ring.Reader, c *ring.Cell) *queue {
	h := envelopeIn(c)
	if h == nil {
		return nil
	}
	g := e.groups.last
	if g == nil || g.id != h.group {
		if g = e.groups.find(h.group); g == nil {
			return nil
		}
	}
	// A group that is closed or broken has no posted receive.
	q := &g.queues[userTraffic]
	if q.receives.list.empty() || !q.tentative.empty() {
		return nil
	}
	r := q.receives.list.first.item
	if !r.want.accepts(h.source, h.tag) {
		r = q.receives.find(h.source, h.tag)
	}
	if r == nil || r.allocate != nil {
		return nil
	}
	if r.status = g.takeInPlaceLocked(lane, c, r.buf, r.capacity, r.elements); !r.status.Matched() {
		return nil
	}
	q.receives.remove(r)
	if !r.sleepers.empty() || e.duty.hasWaiters() {
		e.completeLocked(r, nil)
	} else { // the same, with nobody to wake
		r.state = done
		e.duty.alerts++
		e.duty.forget(r)
	}
	return q
}

// receiveInPlaceLocked is a blocking receive that is alone on its group, and so
// needs no request if its message is the next frame and comes promptly. It checks
// its own arguments. For false, the status is not Matched.
func (g *Group) receiveInPlaceLocked(data []byte, capacity int, elements *datatype.Info, from, tag int, exchange bool) Status {
	e, q, want := g.engine, &g.queues[userTraffic], pattern{int32(from), int32(tag)}
	if !g.isPattern(from, tag) || g.err != nil || g.absence.count > 0 ||
		!q.receives.list.empty() || !q.arrivals.list.empty() || !q.tentative.empty() || !g.mayHoldLocked(want.source) {
		return Status{}
	}
	e.duty.waits++
	if e.duty.lookedEarly { // a look just before the frame takes its line from the writer
		sys.Pause()
		sys.Pause()
	}
	for spins := range promptSpins {
		for lanes := e.lanesLocked(); lanes != 0; lanes &= lanes - 1 {
			lane := e.laneAtLocked(lanes)
			in := &e.inboxes[lane]
			if len(data) > firstLineBody {
				in.fetchSecondLine()
			}
			c := in.lane.Front()
			if c == nil {
				continue
			}
			if h := envelopeIn(c); h == nil || h.group != g.id || !want.accepts(h.source, h.tag) {
				return Status{}
			}
			status := g.takeInPlaceLocked(in.lane, c, data, capacity, elements)
			if status.Matched() {
				e.firstLane, e.duty.lookedEarly = lane+1, spins > 0 && !exchange
				e.host.MadeRoom()
			}
			return status
		}
		sys.Pause()
	}
	return Status{}
}
