package engine

import (
	"fmt"
	"slices"

	"github.com/shmcomm/shmcomm/internal/link"
)

type fate uint32

const (
	present fate = iota
	left
	dead
	unanswering // nothing listens at its address; had it died, rank 0 would say so
)

var farewells = [...]string{left: "has left", dead: "has died", unanswering: "has left or died"}

// A peer is a rank as this one knows it, itself included.
type peer struct {
	identity link.Identity
	host     int // with identity.Job, equal for ranks that share a segment

	neighbor         // if it shares the segment
	link     *remote // if it does not

	quickLimit int // the longest message for QuickSend; negative if the quick calls do not apply

	fate     fate
	farewell string // how it went, if farewells does not say
	lastCall Call   // on the world, once it has left
	sentTo   bool   // a message has gone to it

	// Frames in queue go first and in order. Chunks fill the room that is left.
	queue, streams list[request]
	backlogged     bool

	owed    [traffics]int // budget that this rank has used at the peer
	matched [traffics]int // budget of the peer's that is free but not yet given back

	// Transfers in progress, by the sender's id.
	sends, receives map[uint64]*request
	offers          map[uint64]*message // unmatched
}

func (e *Engine) addPeer(identity link.Identity, host int) *peer {
	p := &peer{identity: identity, host: host, quickLimit: -1}
	e.peers[identity] = p
	return p
}

// put stores value in a map that is made on first use.
func put[V any](m *map[uint64]V, key uint64, value V) {
	if *m == nil {
		*m = map[uint64]V{}
	}
	(*m)[key] = value
}

func (e *Engine) nameOf(p *peer) string {
	if p.identity.Job != e.config.Job {
		return fmt.Sprintf("rank %d of the other job", p.identity.Rank)
	}
	return fmt.Sprintf("rank %d", p.identity.Rank)
}

// write sends one frame whole, or reports false if there is no room now.
func (e *Engine) write(p *peer, h *head, body []byte) bool {
	if p.link != nil {
		return e.writeLink(p, h, body)
	}
	return e.writeLane(p, h, body)
}

// notify sends a frame that no call waits for. It keeps body.
func (e *Engine) notify(p *peer, h *head, body []byte) {
	if p.fate != present || p.queue.first == nil && e.write(p, h, body) {
		return
	}
	r := e.newRequest(nil)
	r.peer, r.head, r.buf, r.orphan = p, *h, body, true
	e.enqueue(r)
}

// reply sends a frame about the same transfer as h.
func (e *Engine) reply(p *peer, kind frameKind, h *head) {
	e.notify(p, &head{envelope: envelope{kind: kind}, transfer: h.transfer, slot: h.slot}, nil)
}

func (e *Engine) enqueue(r *request) {
	r.state = queued
	r.peer.queue.push(&r.node, r)
	e.addToBacklog(r.peer)
}

func (e *Engine) addToBacklog(p *peer) {
	if !p.backlogged {
		p.backlogged = true
		e.backlog = append(e.backlog, p)
		e.startTicking() // the call that caused this may return without waiting
	}
}

func (e *Engine) flushBacklog() {
	for i := 0; i < len(e.backlog); i++ {
		e.flush(e.backlog[i])
	}
	e.backlog = slices.DeleteFunc(e.backlog, func(p *peer) bool {
		p.backlogged = p.queue.first != nil || p.streams.first != nil
		return !p.backlogged
	})
}

func (e *Engine) flush(p *peer) {
	for p.queue.first != nil {
		r := p.queue.first.item
		body := r.buf
		if r.head.kind == frameOffer {
			body = nil
		}
		if !e.write(p, &r.head, body) {
			return
		}
		p.queue.remove(&r.node)
		e.bulk++
		if r.head.kind == frameOffer {
			r.state = offered
		} else {
			e.complete(r, nil)
		}
	}
	if p.streams.first != nil {
		e.sendChunks(p.streams.first.item)
	}
}

// credit notes that an eager message from p no longer takes room here.
func (e *Engine) credit(p *peer, t traffic, size int) {
	p.matched[t] += size + messageOverhead
	if p.matched[t] >= e.config.Sizes.creditStep() {
		e.returnCredit(p, t)
	}
}

func (e *Engine) returnCredit(p *peer, t traffic) {
	e.notify(p, &head{envelope: envelope{kind: frameCredit, traffic: t}, size: int64(p.matched[t])}, nil)
	p.matched[t] = 0
}
