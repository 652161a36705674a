package engine

import (
	"cmp"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/hostmem"
)

// fate is what this rank knows has become of a peer. Only evidence from the
// peer's side makes it dead: the end of its process, or of a link that was up.
// This rank's own shortages change no fate at all.
type fate uint8

const (
	present fate = iota
	left
	dead
	unanswering // nothing listens at its address
	unreachable // from this rank, which need not be so from others
)

var farewells = map[fate]string{left: "has left", dead: "has died"}

func fateOf(n *hostmem.Neighbor) fate {
	switch n.Fate() {
	case hostmem.Present:
		return present
	case hostmem.Left:
		return left
	}
	return dead
}

// news is what this rank knows of the job as a whole.
type news struct {
	skipped     int // ranks between this one and its successor
	witnesses   int // ranks passed over in looking for one
	relays      map[uint64]*relay
	aborted     error
	abortNotice []byte
	agreed      atomic.Pointer[agreedFailure] // not under the lock, which a rank that has panicked may hold
}

// absence is which members of a group have gone.
type absence struct {
	count     int               // those that have left, died or closed the group
	closedBy  map[int]Signature // the last of those, each with its last call
	firstDead int               // one more than a member that has died
}

// readNewsLocked acts on changes of fate on this host. A rank's fate changes
// after its last frame, so the fates are read first, then the lanes drained, and
// only then are calls failed.
func (e *Engine) readNewsLocked() {
	e.host.TakeNews()
	var gone []*peer
	for _, p := range e.neighbors {
		if p != e.self && p.fate == present && fateOf(p.neighbor) != present {
			gone = append(gone, p)
		}
	}
	e.drainAllLocked()
	if by, cause, ok := e.host.Aborted(); ok && e.news.aborted == nil {
		e.abortLocked(by, errors.New(string(cause)))
	}
	for _, p := range gone {
		f := fateOf(p.neighbor)
		if f == left {
			p.lastCall = p.neighbor.LastCall()
		} else if p.unread(userTraffic) {
			e.noteLossLocked(p)
		}
		e.peerGoneLocked(p, f, "")
	}
}

// NeighborEnded records that a rank of this host can do nothing more. Unless
// it had left properly, it is dead.
func (g *Group) NeighborEnded(worldRank int) {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if p := e.world.members[worldRank]; !e.closing.left && p.neighbor != nil {
		p.neighbor.Ended(p.fate == present)
	}
}

// peerGoneLocked fails everything that needs p.
func (e *Engine) peerGoneLocked(p *peer, f fate, farewell string) {
	if p.fate != present {
		return
	}
	e.settleLocked()
	p.fate, p.farewell = f, farewell
	if p.remote != nil {
		e.closeLinkLocked(p, down)
	}
	for _, m := range p.offers {
		if p.claim(&m.head) {
			m.lose()
		} else {
			m.discard()
		}
	}
	var affected []*Group
	for _, g := range e.groups.open {
		if rank := g.rankOf(p); rank != NoRank {
			affected = append(affected, g)
			g.noteGoneLocked(rank)
			g.watchSentinelsLocked()
		}
	}
	if rank := e.worldRank(p); rank != fault.Nobody {
		e.world.compareLocked(rank, p.lastCall)
	}
	e.failWhereLocked(affected, []*peer{p}, (*request).goneErrorLocked)

	if p.hasDetachedSends() {
		e.noteLossLocked(p)
	}
	for _, r := range p.sends { // only orphans remain
		e.failLocked(r, fault.ErrPeerGone)
	}
	for r := range p.queue.all {
		e.failLocked(r, fault.ErrPeerGone)
	}
	for _, r := range p.receives {
		if r.isService() {
			e.failLocked(r, fault.ErrPeerGone)
		}
	}
	e.output.slots.ReleaseAll(p.neighbor)
	e.rerouteLocked(p)
	e.keepInTouchLocked()
	if f == dead {
		e.spreadDeathLocked(p)
	}
}

// noteGoneLocked is for a member whose fate has just stopped being present.
func (g *Group) noteGoneLocked(rank int) {
	g.troubled.Store(true)
	if _, closed := g.absence.closedBy[rank]; !closed {
		g.absence.count++
	}
	g.noteFateLocked(rank)
}

func (g *Group) noteFateLocked(rank int) {
	if g.members[rank].fate != dead || g.absence.firstDead != 0 {
		return
	}
	g.absence.firstDead = rank + 1
	if g.mixed { // no world's notice reaches the members of another job
		for member := range g.watches.subscribers {
			g.tellOfDeathLocked(member, rank)
		}
	}
}

// memberClosedLocked notes that a member has closed g. Last is its last call, if that is known.
func (g *Group) memberClosedLocked(rank int, last Signature) {
	g.compareLocked(rank, last)
	if _, closed := g.absence.closedBy[rank]; closed {
		return
	}
	put(&g.absence.closedBy, rank, last)
	g.troubled.Store(true)
	if g.members[rank].fate == present {
		g.absence.count++
	}
	g.watchSentinelsLocked()
	g.engine.failWhereLocked([]*Group{g}, g.members[rank:rank+1], func(r *request) error {
		if r.group != g || r.receive && r.state != posted { // a detached send outlives its group
			return nil
		}
		return r.goneErrorLocked()
	})
}

func (g *Group) isAbsentLocked(rank int) bool {
	_, closed := g.absence.closedBy[rank]
	return closed || g.members[rank].fate != present
}

// lastCallLocked is the last collective of a member that has gone; zero if that is not known.
func (g *Group) lastCallLocked(rank int) Signature {
	if g == g.engine.world {
		return g.members[rank].lastCall
	}
	return g.absence.closedBy[rank]
}

func (r *request) goneErrorLocked() error {
	if r.receive && r.state != posted {
		return r.group.goneErrorLocked(int(r.head.source))
	}
	return r.unmatchedErrorLocked()
}

// unmatchedErrorLocked is goneErrorLocked for a request that has no match. If a receive's
// sender has left a message of another tag behind, that is the likely mistake, so it says so.
func (r *request) unmatchedErrorLocked() error {
	g := r.group
	err := g.goneErrorLocked(int(r.want.source))
	r.deserted = r.want.source == AnySource && g.desertedLocked()
	if err == nil || !r.receive || r.traffic != userTraffic || g.absence.firstDead != 0 {
		return err
	}
	m := r.queue().arrivals.find(pattern{r.want.source, AnyTag})
	if m == nil {
		return err
	}
	return fault.Amplified(err, "; this receive is for tag %d, and %s lies unreceived", r.want.tag, g.describeArrival(m))
}

// goneErrorLocked is why nothing more can come from a member, or nil if it can.
func (g *Group) goneErrorLocked(rank int) error {
	if g.absence.count == 0 {
		return nil
	}
	if rank == AnySource {
		return g.allGoneErrorLocked()
	}
	switch p := g.members[rank]; {
	case p.fate != present:
		return fault.New(fault.ErrPeerGone, "%s %s", g.nameOf(rank), cmp.Or(p.farewell, farewells[p.fate])).Blaming(p.culprit())
	case g.isAbsentLocked(rank):
		return fault.New(fault.ErrPeerGone, "%s has closed %s", g.nameOf(rank), g.name).Blaming(p.culprit())
	}
	return nil
}

// desertedLocked reports whether every other member has gone, and none is known to have failed.
// A wildcard can then wait for nothing, but one that only polls has made no mistake.
func (g *Group) desertedLocked() bool {
	return g.err == nil && g.absence.count > 0 && g.absence.count >= len(g.members)-1 && g.absence.firstDead == 0 && g.firstWith(unreachable) == NoRank
}

// isDesertedLocked reports whether r has failed only for that reason. It then counts
// as pending for any call that would not wait for it alone.
func (r *request) isDesertedLocked() bool { return r.deserted && r.group.desertedLocked() }

// firstWith returns a member with that fate, or NoRank.
func (g *Group) firstWith(f fate) int {
	if rank := slices.IndexFunc(g.members, func(p *peer) bool { return p.fate == f }); rank >= 0 {
		return rank
	}
	return NoRank
}

// allGoneErrorLocked is why a wildcard cannot go on waiting, or nil if it can.
func (g *Group) allGoneErrorLocked() error {
	if err := g.deathErrorLocked(); err != nil || g.absence.count < len(g.members)-1 {
		return err
	}
	if rank := g.firstWith(unreachable); rank != NoRank { // it has not left
		return g.goneErrorLocked(rank)
	}
	last := len(g.members) - 1
	if last == g.rank {
		last--
	}
	if len(g.members) == 2 {
		return g.goneErrorLocked(last)
	}
	err := fault.New(fault.ErrPeerGone, "every other rank of %s has left", g.name).Blaming(g.members[last].culprit())
	if rank := g.firstWith(unanswering); rank != NoRank {
		return fault.Amplified(err, ", it seems; %v", g.goneErrorLocked(rank))
	}
	return err
}

// deathErrorLocked names a member that has died, if one has.
func (g *Group) deathErrorLocked() error {
	if g.absence.firstDead == 0 {
		return nil
	}
	return g.goneErrorLocked(g.absence.firstDead - 1)
}

// spreadDeathLocked passes on a death, for the sake of ranks that cannot see the dead one.
func (e *Engine) spreadDeathLocked(p *peer) {
	if rank := e.worldRank(p); rank != fault.Nobody && e.spansHosts() && !p.deathSpread && !e.closing.announced {
		p.deathSpread = true
		e.world.spreadLocked(noticeHead{kind: deathNotice, subject: int32(rank)}.with(nil), rank)
	}
}

// hearOfDeathLocked believes a notice only about a rank that this one cannot see.
func (e *Engine) hearOfDeathLocked(p *peer) {
	switch {
	case p.fate == unanswering || p.fate == unreachable:
		p.fate, p.farewell = dead, ""
		var affected []*Group
		for _, g := range e.groups.open {
			if rank := g.rankOf(p); rank != NoRank {
				affected = append(affected, g)
				g.noteFateLocked(rank)
			}
		}
		e.failWhereLocked(affected, nil, (*request).goneErrorLocked)
	case p.remote != nil && p.remote.state != up:
		e.peerGoneLocked(p, dead, "")
	}
	e.spreadDeathLocked(p)
}

// CutOffFrom reports whether this rank has lost a member in a way that may be the
// network's doing, so that the member may well be alive. A link that rank 0 resets
// counts too: it does that to a rank that it has given up.
func (g *Group) CutOffFrom(rank int) bool {
	g.engine.mu.Lock()
	defer g.engine.mu.Unlock()
	p := g.members[rank]
	return p.remote != nil && (p.fate == unreachable || p.fate == dead && (p.farewell != "" || rank == 0))
}
