package engine

import (
	"time"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/hostmem"
)

// A request's states. Any of them may also lead to done, with an error, except
// that pulling first waits for the sender to stop writing.
//
//	a send:     queued --> offered <--> helping
//	              |         |   |          |
//	       eager  |   taken |   +--ready---+--> streaming
//	              v         v                       |
//	              +------> done <-------------------+
//
//	a receive:  posted --offer--> allocating --+--> pulling --> done
//	              |  ^            (if it has   |      | failed    ^
//	              |  |             no buffer)  |      v           |
//	              |  +-------withdrawn---------+--> receiving ----+
//	              +------------------eager------------------------+
//
//	a probe:    probing --> done
//
//	an access:  queued --> streaming (a long put) --> receiving --> done
//
//	a task or an errand:  holding --> done
type requestState uint8

const (
	_ requestState = iota // just made

	queued    // in peer.queue
	offered   // in peer.sends
	helping   // in peer.sends and mover.pushes
	streaming // in peer.sends and peer.streams

	posted     // in its queue's receives
	probing    // in its queue's probes
	allocating // in peer.receives and mover.allocations
	pulling    // in peer.receives and mover.pulls
	receiving  // in peer.receives, waiting for chunks

	holding // in no list; see Task and Errand

	done
)

// A request is one send, receive, probe, access, task or errand, or a frame waiting for room.
type request struct {
	generation uint64 // changes when the request is recycled
	nextSpare  *request
	requestFields
	head head // of the frame to send, or of the offer received
	copy hostmem.Copy
}

// requestFields is the part that starts from zero in every request.
type requestFields struct {
	group   *Group // nil in an orphan
	peer    *peer  // of a receive, nil until it has matched an offer
	buf     []byte
	state   requestState
	traffic traffic
	receive bool
	started bool // it counts in duty.pending
	bulky   bool // and in duty.bulky
	awaited bool // by a Wait, to which its result now belongs
	orphan  bool // no call waits for it
	receipt bool // see receiptLocked
	binding bool // a send whose success says that it has matched
	indexed bool
	way     way

	touched   bool // a receive's buffer may hold part of its message
	tentative bool // it is in its queue's list of that name, by byKey
	passed    bool // meanwhile a later receive or probe found a message that it accepts
	deserted  bool // see isDesertedLocked
	withdrawn bool // the sender of what it is pulling has given up

	want     pattern // of a send, its destination and tag
	elements *datatype.Info
	call     *Signature // of a receive in a collective
	capacity int
	allocate Allocator
	order    uint64        // among its queue's receives
	moved    int           // bytes so far
	began    time.Duration // by Engine.now, if way is not untimed

	node, byKey node[request]
	sleepers    list[interest]
	cancelled   error
	check       *bufferCheck

	task   *Task   // that it stands for
	errand *Errand // the same, until it is done
	whole  *Task   // that it is a part of
	packer *Packer // of a part that has yet to be unpacked

	status Status
	err    error // before it is done, why a receive cannot take the offer that it has matched
}

// spares are requests kept for reuse.
type spares struct {
	first *request
	count int
}

const maxSpare = 1 << 17

func (s *spares) take() *request {
	r := s.first
	if r == nil {
		return new(request)
	}
	s.first = r.nextSpare
	s.count--
	return r
}

// keep also ends the life of r's handles.
func (s *spares) keep(r *request) {
	r.generation++
	if s.count < maxSpare {
		r.nextSpare, s.first = s.first, r
		s.count++
	}
}

func (e *Engine) newRequestLocked(g *Group) *request {
	r := e.spare.take()
	r.group = g
	return r
}

// receiptLocked returns the request of a send that was over as it began. Nothing but
// its status ever changes, so it needs no clearing.
func (g *Group) receiptLocked(tag, count int) *request {
	r := g.engine.receipts.take()
	r.receipt, r.state, r.want = true, done, pattern{NoRank, AnyTag}
	r.status.Source, r.status.Tag, r.status.Count = g.rank, tag, count
	return r
}

// isDone is false for nil.
func (r *request) isDone() bool { return r != nil && r.state == done }

// finishLocked recycles a request that is done, and returns its result.
func (e *Engine) finishLocked(r *request) (Status, error) {
	if r.check != nil {
		r.check.end(r)
	}
	status, err := r.status, r.err
	e.recycleLocked(r)
	return status, err
}

func (e *Engine) recycleLocked(r *request) {
	if r.receipt {
		e.receipts.keep(r)
		return
	}
	if r.err != nil {
		e.unreported.remove(r)
	}
	r.requestFields = requestFields{}
	e.spare.keep(r)
}

// completeLocked ends a request that is in no queue.
func (e *Engine) completeLocked(r *request, err error) {
	r.state, r.err = done, err
	e.duty.forget(r)
	if err != nil && (r.started && !r.orphan && r.whole == nil || r.task != nil) {
		e.noteFailedLocked(r)
	}
	for !r.sleepers.empty() {
		r.sleepers.first.item.satisfy()
	}
	if err != nil && r.traffic == collectiveTraffic {
		e.alertCollectivesLocked() // its collective may be waiting for another of the batch
	} else {
		e.alertLocked()
	}
	if r.whole != nil {
		r.whole.releaseLocked(err)
	}
	if r.orphan {
		e.finishLocked(r)
	}
}

// failLocked ends a request in any state, but leaves one that is pulling to
// endPullsLocked. If it is a transfer, the mover must be settled.
func (e *Engine) failLocked(r *request, err error) {
	p := r.peer
	switch r.state {
	case done, pulling:
		return
	case posted:
		r.queue().receives.remove(r)
	case probing:
		r.queue().probes.remove(r)
	case allocating:
		e.replyLocked(p, frameReady, &r.head) // the chunks will be dropped
		e.endReceiveLocked(r)
	case receiving:
		e.endReceiveLocked(r)
	case queued:
		e.dequeueLocked(r)
	case offered, helping, streaming:
		if !e.withdrawLocked(r) {
			err = nil // the receiver has it all
		}
	}
	e.completeLocked(r, err)
}

// failWhereLocked fails each call's unfinished request, on those groups or with
// those peers, for which reason gives an error.
func (e *Engine) failWhereLocked(groups []*Group, peers []*peer, reason func(*request) error) {
	e.settleLocked()
	consider := func(r *request) bool {
		if r.orphan {
			return true
		}
		if err := reason(r); err != nil {
			e.failLocked(r, err)
		}
		return true
	}
	for _, g := range groups {
		for t := range g.queues {
			g.queues[t].receives.list.all(consider)
			g.queues[t].probes.list.all(consider)
		}
	}
	for _, p := range peers {
		p.queue.all(consider)
		for _, r := range p.sends {
			consider(r)
		}
		for _, r := range p.receives {
			consider(r)
		}
	}
	e.alertCollectivesLocked()
}

func (r *request) queue() *queue { return &r.group.queues[r.traffic] }
