package engine

import (
	"cmp"
	"math"

	"github.com/shmcomm/shmcomm/internal/copier"
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/match"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// ReceiveLocked begins every receive. The request may be done.
func (g *Group) ReceiveLocked(m *Message) *Request { return g.beginLocked(receiveRole, m) }

func (g *Group) beginLocked(role role, m *Message) *Request {
	if uint(m.Peer) >= uint(len(g.Members)) && m.Peer != AnySource || uint(m.Tag) > math.MaxInt32 && m.Tag != AnyTag {
		return g.EndedLocked(cmp.Or(g.check(m.Peer, m.Tag, true), g.Err)) // which is nil for NoRank
	}
	r := g.newRequestLocked(role, m.Peer, m.Tag)
	r.data, r.count, r.elements = m.Data, m.Count, m.Type
	q := &g.queues[frame.User]
	if m.Extra != nil {
		r.extra, r.traffic = m.Extra, m.Extra.traffic()
		q = r.queue()
	}
	q.begun++
	if r.entry.Order = q.begun; q.unexpected.Empty() || !g.seekLocked(q, r) {
		r.state = posted
		if q.waiting(r).Add(&r.entry); g.Troubled.Load() {
			r.beginTroubledLocked()
		}
	}
	return r
}

// beginTroubledLocked is for a request that has just been posted, where it may have to fail.
func (r *Request) beginTroubledLocked() {
	if g := r.group; r.Peer() == AnySource && len(g.deaths) > 0 {
		g.Engine.PollLocked() // a message that has arrived comes before a death
		g.Engine.HandOverLocked()
	}
	r.failIfHopelessLocked()
}

func (r *Request) failIfHopelessLocked() {
	if r.state == posted {
		if err := r.hopelessLocked(); err != nil {
			r.FailLocked(err)
		}
	}
}

// seekLocked gives a receive or a probe the oldest message that it accepts, and reports whether there was one.
func (g *Group) seekLocked(q *queue, r *Request) bool {
	e := g.Engine
	for !q.unexpected.Empty() {
		m := q.unexpected.Find(r.entry.Key)
		if m == nil {
			break
		}
		if r.role == probeRole {
			q.answerProbeLocked(r, &m.Head)
			return true
		}
		p := g.Members[m.Head.Source]
		p.take(q, m)
		stands := m.Head.Kind == frame.Eager || e.claimLocked(p, &m.Head, m.Body)
		if stands {
			e.deliverLocked(q, r, p, &m.Head, m.Body)
		}
		if m.Free(); stands {
			return true
		}
	}
	return false
}

func (q *queue) waiting(r *Request) *match.Posted[Request] {
	if r.role == probeRole {
		return &q.probes
	}
	return &q.posted
}

// take takes an unexpected message from p out of every list.
func (p *Peer) take(q *queue, m *match.Message) {
	if m.Queued() {
		q.unexpected.Remove(m)
	}
	if m.Head.Kind == frame.RTS {
		delete(p.unmatched, m.Head.ID)
	}
}

// claimLocked reports whether a message from p still stands, and keeps it from being withdrawn.
func (e *Engine) claimLocked(p *Peer, h *frame.Head, body []byte) bool {
	if h.Kind != frame.RTS || h.Slot == 0 || p.Neighbor.Slot(int(h.Slot), h.ID).Claim() {
		return true
	}
	e.creditLocked(p, h, body)
	return false
}

// onMessageLocked matches an Eager or an RTS with a posted receive, or else keeps it as unexpected.
func (e *Engine) onMessageLocked(p *Peer, h *frame.Head, body []byte) error {
	g := e.FindLocked(h.Group)
	if g == nil || g.Err != nil {
		e.refuseLocked(g, p, h, body)
		return nil
	}
	if !g.SentBy(h, p) || h.Tag < 0 || h.Kind == frame.RTS && !p.isNew(h, body) {
		return frame.ErrBad
	}
	q := &g.queues[h.Traffic]
	if receive := q.posted.Find(key(h)); receive != nil {
		if h.Kind == frame.Eager || e.claimLocked(p, h, body) {
			q.posted.Remove(receive)
			e.deliverLocked(q, receive.Owner, p, h, body)
			e.satisfied = q.posted.Empty()
		}
		return nil
	}
	m := match.NewMessage(h, body)
	if q.unexpected.Add(m); h.Kind == frame.RTS {
		put(&p.unmatched, h.ID, m)
	}
	for probe := q.probes.Find(key(h)); probe != nil; probe = q.probes.Find(key(h)) {
		q.probes.Remove(probe)
		q.answerProbeLocked(probe.Owner, h)
		e.satisfied = true
	}
	return nil
}

// isNew checks an RTS from p.
func (p *Peer) isNew(h *frame.Head, body []byte) bool {
	return h.Slot <= hostmem.Slots && (len(body) == 0 || h.Whole(body)) && p.unmatched[h.ID] == nil && p.receives[h.ID] == nil
}

// refuseLocked disposes of a message that nothing will ever receive. G is nil if it was closed long ago.
func (e *Engine) refuseLocked(g *Group, p *Peer, h *frame.Head, body []byte) {
	e.creditLocked(p, h, body)
	if e.supervisor.RefusingLocked(g, p, h) && h.Kind == frame.RTS {
		e.replyLocked(p, frame.Refused, h, false)
	}
}

func (q *queue) answerProbeLocked(r *Request, h *frame.Head) {
	q.pass(math.MaxUint64, h)
	r.describe(h, nil, Eagerly)
	r.CompleteLocked(nil)
}

// describe notes what the status of r's message is.
func (r *Request) describe(h *frame.Head, body []byte, way Way) {
	r.count, _ = h.Extent(body)
	r.entry.Key, r.way = key(h), way|Way(^h.Type&frame.NotNil)*nilSlice
}

// deliverLocked gives r the message that it has matched.
func (e *Engine) deliverLocked(q *queue, r *Request, p *Peer, h *frame.Head, body []byte) {
	if !q.tentative.Empty() {
		q.pass(r.entry.Order, h)
	}
	if h.Kind != frame.Eager && !(h.Kind == frame.RTS && h.Whole(body)) {
		e.startReceiveLocked(r, p, h)
		return
	}
	var err error
	if count, size := h.Extent(body); r.extra == nil && h.Type == r.elements.ID && count <= r.count && size == count*r.elements.Size {
		r.data = r.data[:copier.Out(r.data, body)]
	} else if err = r.admit(h, count, size); err == nil {
		r.store(body)
	}
	if e.creditLocked(p, h, body); h.Kind == frame.RTS {
		e.replyLocked(p, frame.Done, h, false)
	}
	r.describe(h, body, Eagerly)
	r.CompleteLocked(err)
}

// store gives r a message that it has admitted.
func (r *Request) store(message []byte) {
	switch x := r.extra; {
	case x != nil && x.Unpack != nil:
		x.Unpack(message)
		return
	case x != nil && x.Allocate != nil:
		r.data = x.Allocate(len(message))
	}
	r.data = r.data[:copier.Out(r.data, message)]
}

// A StrayError means that a message is of another collective than the receive that it matched.
type StrayError struct {
	Member int
	Theirs frame.Signature
}

func (*StrayError) Error() string { return "a message is of another collective" }

// A LengthError means that a member, in the same collective, sent another number of bytes than this rank expected.
type LengthError struct{ Member, Sent, Expected int }

func (*LengthError) Error() string { return "ranks disagree on a length" }

// admit says why r cannot take a message, if it cannot.
func (r *Request) admit(h *frame.Head, count, size int) error {
	allocates := r.extra != nil && r.extra.Allocate != nil
	if h.Traffic == frame.Collective {
		if h.Call.Digest != r.extra.Call.Digest {
			return &StrayError{int(h.Source), h.Call}
		}
		if !allocates && (count != r.count || size != len(r.data)) {
			return &LengthError{Member: int(h.Source), Sent: count, Expected: r.count}
		}
	} else if sent := h.Type | frame.NotNil; sent != r.elements.ID || r.elements.Plain && size != count*r.elements.Size {
		return fault.New(fault.ErrMismatch, "rank %d sent %d × %s with tag %d, but this receive takes %s%s",
			h.Source, count, datatype.Name(sent), h.Tag, r.elements.Type, datatype.Difference(sent, r.elements.ID))
	}
	switch {
	case allocates && size >= 1<<30 && sys.TotalMemory() > 0 && int64(size) > sys.TotalMemory():
		return fault.New(fault.ErrTruncated, "rank %d sent %d bytes, more than this machine's memory", h.Source, size)
	case !allocates && (count > r.count || size > len(r.data)):
		return fault.New(fault.ErrTruncated, "rank %d sent %d × %s with tag %d, but the buffer holds %d",
			h.Source, count, r.elements.Type, h.Tag, r.count)
	}
	return nil
}
