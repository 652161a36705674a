package engine

import "github.com/shmcomm/shmcomm/internal/datatype"

// Status describes a message. It has four words, the most that the compiler
// keeps in registers.
type Status struct {
	Source, Tag, Count int
	// detail is 0 unless a receive took the message. Then it is the size in
	// bytes, shifted past these two bits.
	detail int
}

const (
	detailMatched = 1 << iota
	detailNil
	detailSize
)

func matchedStatus(h *head, count, size int) Status {
	detail := size*detailSize | detailMatched
	if h.typeID&notNil == 0 {
		detail |= detailNil
	}
	return Status{int(h.source), int(h.tag), count, detail}
}

// Matched reports whether a receive took the message.
func (s Status) Matched() bool { return s.detail != 0 }

// Nil reports whether it was sent with Buffer.Nil.
func (s Status) Nil() bool { return s.detail&detailNil != 0 }

func (s Status) size() int { return s.detail / detailSize }

// A Buffer is the memory of a send or a receive. Storing it in a request makes
// the compiler keep it on the heap, where it does not move while peers hold
// its address.
type Buffer struct {
	Bytes []byte
	Count int
	Type  *datatype.Info
	Nil   bool // a value that is a nil slice, as against an empty one
}

// An Allocator makes a receive's buffer once the message's size is known. It
// runs under the engine's lock.
type Allocator func(count, size int) []byte

type requestState uint8

const (
	_ requestState = iota // just made

	queued    // a send in peer.queue
	offered   // a send in peer.sends
	helping   // offered, and in Engine.copies
	streaming // a send in peer.sends and peer.streams

	posted    // a receive in its group's postings
	receiving // a receive in peer.receives, waiting for chunks
	pulling   // a receive in Engine.copies

	done
)

// A request is one send or receive, or a frame waiting for room.
type request struct {
	generation uint64 // changes when the request is recycled
	requestFields
	head head // of the frame to send, or of the offer received
	copy copyState
}

// requestFields is the part that starts from zero in every request.
type requestFields struct {
	group   *Group
	peer    *peer // of a receive, nil until it has matched an offer
	buf     []byte
	state   requestState
	traffic traffic
	receive bool
	started bool // by Isend or Irecv
	awaited bool // by a Wait, to which its result now belongs
	orphan  bool // no call waits for it
	indexed bool
	touched bool // a receive's buffer may hold part of its message

	want     pattern
	elements *datatype.Info
	capacity int
	allocate Allocator
	order    uint64 // among the group's receives
	moved    int    // bytes so far

	node, byKey node[request]
	sleeper     *sleeper
	cancelled   error

	status Status
	err    error
}

// maxSpare bounds the requests kept for reuse.
const maxSpare = 1 << 17

func (e *Engine) newRequest(g *Group) *request {
	var r *request
	if last := len(e.spare) - 1; last >= 0 {
		r, e.spare = e.spare[last], e.spare[:last]
	} else {
		r = new(request)
	}
	r.group = g
	return r
}

// finish recycles a request that is done, and returns its result.
func (e *Engine) finish(r *request) (Status, error) {
	status, err := r.status, r.err
	r.generation++
	r.requestFields = requestFields{}
	if len(e.spare) < maxSpare {
		e.spare = append(e.spare, r)
	}
	return status, err
}

// complete ends a request that is in no queue.
func (e *Engine) complete(r *request, err error) {
	r.state, r.err = done, err
	if r.started {
		e.pending--
	}
	if r.sleeper != nil {
		r.sleeper.wake()
	}
	e.alert()
	if r.orphan {
		e.finish(r)
	}
}

// fail ends a request in any state, except that a single copy into its buffer
// first runs to its end, since the sender may be writing there.
func (e *Engine) fail(r *request, err error) {
	p := r.peer
	switch r.state {
	case done, pulling:
		return
	case posted:
		r.group.queues[r.traffic].posted.remove(r)
	case receiving:
		delete(p.receives, r.head.transfer)
	case queued:
		p.queue.remove(&r.node)
		if r.head.kind == frameEager {
			p.owed[r.traffic] -= len(r.buf) + messageOverhead
		} else if r.head.kind == frameOffer {
			delete(p.sends, r.head.transfer)
			e.slots.release(p, &r.head)
		}
	case offered, helping, streaming:
		if !e.withdraw(r) && !e.abandon(r) {
			err = nil // the receiver has it all
		}
		e.endSend(r)
		// Of a broken group the receiver will hear, with the cause, from whoever broke it.
		if g := r.group; g == nil || g.err == nil || g.closed {
			e.reply(p, frameWithdraw, &r.head)
		}
	}
	e.complete(r, err)
}

// failWhere fails every unfinished request of a call for which reason gives an error.
func (e *Engine) failWhere(groups []*Group, peers []*peer, reason func(*request) error) {
	consider := func(r *request) {
		if r.group != nil {
			if err := reason(r); err != nil {
				e.fail(r, err)
			}
		}
	}
	for _, g := range groups {
		for t := range g.queues {
			for r := range g.queues[t].posted.list.all {
				consider(r)
			}
		}
	}
	for _, p := range peers {
		for r := range p.queue.all {
			consider(r)
		}
		for _, r := range p.sends {
			consider(r)
		}
		for _, r := range p.receives {
			consider(r)
		}
	}
	e.alertAll()
}
