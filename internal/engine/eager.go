package engine

import (
	"math"

	"github.com/shmcomm/shmcomm/internal/datatype"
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
			p.charge(userTraffic, size)
			g.address(sys.At[envelope](c.Data[:]), count, elements, tag)
			copy(c.Data[envelopeSize:], data)
			own.CommitCell(c, envelopeSize, size)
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
	raw, body, ok := n.Out.Reserve(envelopeSize, size)
	if !ok {
		return false
	}
	p.charge(userTraffic, size)
	// The receiver is polling the head's line, so touch it last and all at once.
	n.Out.Fill(body, data)
	g.address(sys.At[envelope](raw), count, elements, tag)
	n.Out.Commit()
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

// deliverInPlaceLocked takes the frame in c, which is at the front of the lane. It
// returns the queue in which the message met its receive, or nil for false.
func (e *Engine) deliverInPlaceLocked(lane *ring.Reader, c *ring.Cell) *queue {
	h := sys.At[envelope](c.Data[:])
	headSize, size := c.Sizes()
	if headSize != envelopeSize || h.kind != frameEager || h.traffic != userTraffic {
		return nil
	}
	g := e.groups.last
	if g == nil || g.id != h.group {
		if g = e.groups.find(h.group); g == nil {
			return nil
		}
	}
	// A group that is closed or broken has no posted receive.
	q, source, tag := &g.queues[userTraffic], h.source, h.tag
	if uint(source) >= uint(len(g.members)) || tag < 0 || q.receives.list.empty() || !q.tentative.empty() {
		return nil
	}
	r := q.receives.list.first.item
	if !r.want.accepts(source, tag) {
		if r = q.receives.find(source, tag); r == nil {
			return nil
		}
	}
	p, count := g.members[source], int(h.count)
	if h.typeID != r.elements.ID || count > r.capacity || size != count*r.elements.Size || size > len(r.buf) ||
		r.allocate != nil || p.neighbor == nil || p.fate != present {
		return nil
	}
	r.status.Source, r.status.Tag, r.status.Count, r.status.detail = int(source), int(tag), count, size*detailSize|detailMatched
	if size <= cellBody {
		copy(r.buf, c.Data[envelopeSize:][:size])
		lane.ReleaseCell()
	} else if _, body, ok, _ := lane.Peek(); ok {
		copy(r.buf, body)
		lane.Release()
	} else {
		r.status = Status{}
		return nil
	}
	p.activity++
	q.matches++
	q.receives.remove(r)
	if p.matched[userTraffic] += size + messageOverhead; p.matched[userTraffic] >= e.config.Sizes.creditStep() {
		e.returnCreditLocked(p, userTraffic)
	}
	if !r.sleepers.empty() || e.duty.hasWaiters() {
		e.completeLocked(r, nil)
	} else { // the same, with nobody to wake
		r.state = done
		e.duty.alerts++
		e.duty.forget(r)
	}
	return q
}
