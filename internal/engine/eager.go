package engine

import (
	"math"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// Most messages are eager, go to a neighbor and meet a posted receive. Every
// kind of send and receive tries these first, which build and read the frame
// where it lies in the lane. If anything is unusual or wrong they do nothing and
// report false, and the frame goes the long way.

func (g *Group) sendInPlaceLocked(b *Buffer, to, tag int) bool {
	e, p, size := g.engine, g.members[to], len(b.Bytes)
	if p.neighbor == nil || size > p.eagerLimit || uint64(b.Count) > math.MaxUint32 || b.Nil || g.err != nil || p.writing {
		return false
	}
	out := &p.neighbor.Out
	if out.Shared() {
		out.Frequent()
	}
	// Reserve starts to fetch the line, so the other checks come after it.
	raw, body, ok := out.Reserve(envelopeSize, size)
	if !ok {
		return false
	}
	if g.absence.count > 0 || !p.queue.empty() || !e.config.Sizes.affords(p.owed[userTraffic], size) || e.host.HasNews() {
		out.Cancel()
		return false
	}
	// The receiver is polling the head's line, so touch it last and all at once.
	e.output.copier.Copy(body, b.Bytes)
	h := sys.At[envelope](raw)
	h.group, h.typeID, h.tag, h.source = g.id, b.Type.ID, int32(tag), int32(g.rank)
	h.count, h.local, h.kind, h.traffic = uint32(b.Count), uint16(e.host.Self.Rank), frameEager, userTraffic
	out.Commit()
	p.owed[userTraffic] += size + messageOverhead
	p.sentTo = true
	g.followLocked(to)
	return true
}

func (e *Engine) deliverPostedLocked(h *envelope, body []byte) bool {
	if h.kind != frameEager || h.traffic != userTraffic {
		return false
	}
	g, source, tag, count := e.groups.find(h.group), h.source, h.tag, int(h.count)
	if g == nil || uint(source) >= uint(len(g.members)) || tag < 0 {
		return false
	}
	// A group that is closed or broken has no posted receive.
	p, q := g.members[source], &g.queues[userTraffic]
	r := q.receives.find(source, tag)
	if r == nil || h.typeID != r.elements.ID || count > r.capacity || len(body) != count*r.elements.Size ||
		len(body) > len(r.buf) || r.allocate != nil || p.neighbor == nil || p.fate != present {
		return false
	}
	copy(r.buf, body)
	q.receives.remove(r)
	q.noteMatch(r.order, source, tag)
	r.status = Status{int(source), int(tag), count, len(body)*detailSize | detailMatched}
	p.activity++
	e.creditLocked(p, userTraffic, len(body))
	e.completeLocked(r, nil)
	return true
}
