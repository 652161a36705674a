package engine

import (
	"fmt"
	"slices"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/link"
)

// A peer is a rank as this one knows it, itself included.
type peer struct {
	identity link.Identity
	host     int // with identity.Job, equal for ranks that share a segment

	// These never change. Either neighbor or remote is nil.
	neighbor   *hostmem.Neighbor
	remote     *remote
	eagerLimit int // the longest eager message to it

	fate        fate
	farewell    string    // how it went, if farewells does not say
	lastCall    Signature // on the world, once it has left
	deathSpread bool      // this rank has passed on its death
	// Its going is no loss while expendable is above 0, nor afterwards until another message goes to it.
	expendable int
	excused    bool
	// activity counts its frames and the pieces moved to or from it, so that a
	// cancelled call can tell a busy peer from a stopped one.
	activity uint32

	// Frames in queue go first and in order. Streams take turns at the room that is left.
	queue, streams list[request]
	backlogged     bool
	writing        bool       // the mover has the lane or the socket's sending half
	sending        node[peer] // in mover.senders

	preference uint32 // the last that its copier gave, if it is a neighbor

	owed    [traffics]int // budget that this rank has used at the peer
	matched [traffics]int // budget of the peer's that is free but not yet given back

	// Transfers in progress, by the sender's id.
	sends, receives map[uint64]*request
	offers          map[uint64]*message // that no receive has matched
	paces           *paces              // of its large messages to this rank, once there has been one to choose for
}

// output is the state of sending that is not any one peer's.
type output struct {
	backlog   []*peer // those with frames queued
	bursts    []*peer // those in a burst
	acks      []*peer // those that may be owed one
	newcomer  bool    // a peer has joined the backlog, or mover.senders, since lastLookLocked
	transfers uint64  // the last transfer id used
	slots     hostmem.SlotTable
	habit     habit
}

// put stores value in a map that is made on first use.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func (p *peer) culprit() *fault.Culprit { return (*fault.Culprit)(&p.identity) }

// worldRank is p's rank in this job, or fault.Nobody. The lock may be held or not.
func (e *Engine) worldRank(p *peer) int {
	if p.identity.Job != e.config.Job {
		return fault.Nobody
	}
	return p.identity.Rank
}

// nameOf is p as errors call it. The lock may be held or not.
func (e *Engine) nameOf(p *peer) string {
	if p.identity.Job != e.config.Job {
		return fmt.Sprintf("rank %d of the other job", p.identity.Rank)
	}
	return fmt.Sprintf("rank %d", p.identity.Rank)
}

// writeLocked sends one frame whole, or reports false if there is no room now.
// It pays no heed to p's queue.
func (e *Engine) writeLocked(p *peer, h *head, body []byte) bool {
	switch {
	case p.writing:
		return false
	case p.remote != nil:
		return e.writeLinkLocked(p, h, body)
	}
	return e.writeLaneLocked(p, h, body)
}

// writeOrHoldLocked is writeLocked, but a frame that is followed at once may share the next one's write.
func (e *Engine) writeOrHoldLocked(p *peer, h *head, body []byte, followed bool) bool {
	return (followed || h.isSentAhead()) && p.hold(h, body) || e.writeLocked(p, h, body)
}

// notifyLocked sends a frame that no call waits for. It keeps body.
func (e *Engine) notifyLocked(p *peer, h *head, body []byte) {
	if p.fate != present || p.queue.empty() && e.writeLocked(p, h, body) {
		return
	}
	r := e.newRequestLocked(nil)
	r.peer, r.head, r.buf, r.orphan = p, *h, body, true
	e.enqueueLocked(r)
}

// replyLocked sends a frame about the same transfer as h.
func (e *Engine) replyLocked(p *peer, kind frameKind, h *head) {
	e.notifyLocked(p, &head{envelope: envelope{kind: kind}, transfer: h.transfer, slot: h.slot}, nil)
}

func (e *Engine) enqueueLocked(r *request) {
	p := r.peer
	r.state = queued
	p.queue.push(&r.node, r)
	if !p.backlogged {
		p.backlogged, e.output.newcomer = true, true
		e.output.backlog = append(e.output.backlog, p)
		e.startTickingLocked(true) // the call that caused this may return without waiting
	}
}

func (e *Engine) flushBacklogLocked() {
	for i := 0; i < len(e.output.backlog); i++ {
		e.flushLocked(e.output.backlog[i])
	}
	e.output.backlog = slices.DeleteFunc(e.output.backlog, func(p *peer) bool {
		p.backlogged = !p.queue.empty()
		return !p.backlogged
	})
}

func (e *Engine) flushLocked(p *peer) {
	for !p.queue.empty() {
		r := p.queue.first.item
		if !e.writeOrHoldLocked(p, &r.head, r.body(), r.node.next != nil) {
			return
		}
		p.queue.remove(&r.node)
		switch r.head.kind {
		case frameOffer:
			e.offeredLocked(r)
		case frameAccess:
			e.accessSentLocked(r)
		default:
			e.completeLocked(r, nil)
		}
	}
}

// body is that of the frame that r has yet to write.
func (r *request) body() []byte {
	if h := &r.head; h.kind == frameOffer || h.isStreamedPut() || h.kind == frameAccess && AccessOp(h.tag) == Get {
		return nil
	}
	return r.buf
}

// charge notes that an eager message to p takes room there.
func (p *peer) charge(t traffic, size int) {
	p.owed[t] += size + messageOverhead
	p.excused = p.excused && t != userTraffic
}

// creditLocked notes that an eager message from p no longer takes room here.
func (e *Engine) creditLocked(p *peer, t traffic, size int) {
	p.matched[t] += size + messageOverhead
	if p.matched[t] >= e.config.Sizes.creditStep() {
		e.returnCreditLocked(p, t)
	}
}

func (e *Engine) returnCreditLocked(p *peer, t traffic) {
	e.notifyLocked(p, &head{envelope: envelope{kind: frameCredit, traffic: t}, size: int64(p.matched[t])}, nil)
	p.matched[t] = 0
}
