package engine

import (
	"cmp"
	"errors"
	"slices"
)

// readNews acts on changes of fate on this host. A rank's fate changes after
// its last frame, so the fates are read first, then the lanes drained, and
// only then are calls failed.
func (e *Engine) readNews() {
	e.newsSeen.Store(e.host.news.Load())
	var gone []*peer
	for place, p := range e.local {
		if p != e.self && p.fate == present && fate(e.host.fates[place].Load()) != present {
			gone = append(gone, p)
		}
	}
	e.drainLanes(nil)
	if by := int(e.host.abortedBy.Load()); by > 0 && by <= len(e.local) && e.aborted == nil {
		note := &e.local[by-1].block.abort
		e.abort(int(note.rank), errors.New(string(note.text[:min(uint32(note.length), maxNoteText)])))
	}
	for _, p := range gone {
		if fate(e.host.fates[p.place].Load()) == left {
			p.lastCall = p.block.lastCall
			e.peerGone(p, left, "")
			continue
		}
		if p.sentTo && !p.writer.Drained() {
			e.noteLoss(p)
		}
		e.peerGone(p, dead, "")
	}
}

// announce tells the host's ranks that there is news. With rouse, even those
// that are computing hear it now.
func (e *Engine) announce(rouse bool) {
	e.host.news.Add(1)
	for _, p := range e.local {
		if rouse {
			p.block.rouse()
		} else {
			p.block.ring()
		}
	}
}

// NeighborEnded records that a rank of this host can do nothing more. Unless
// it had left properly, it is dead.
func (g *Group) NeighborEnded(worldRank int) {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	p := e.world.members[worldRank]
	if e.closing.left || p.link != nil {
		return
	}
	// Announce even a leaving: it may have died before it could.
	died := e.host.fates[p.place].CompareAndSwap(uint32(present), uint32(dead))
	if died || p.fate == present {
		e.announce(died)
	}
}

// peerGone fails everything that needs p.
func (e *Engine) peerGone(p *peer, f fate, farewell string) {
	if p.fate != present {
		return
	}
	p.fate, p.farewell = f, farewell
	if p.link != nil {
		p.link.close()
	}
	for transfer := range p.offers {
		p.dropOffer(transfer)
	}
	var affected []*Group
	for _, g := range e.groups {
		if rank := g.rankOf(p); rank != NoRank {
			affected = append(affected, g)
			if !g.closedBy[rank] {
				g.absent++
			}
			if g == e.world {
				g.compare(rank, &p.lastCall)
			}
		}
	}
	e.failWhere(affected, []*peer{p}, (*request).goneError)

	for _, r := range p.sends { // only detached ones remain
		e.noteLoss(p)
		e.fail(r, ErrPeerGone)
	}
	for r := range p.queue.all {
		e.fail(r, ErrPeerGone)
	}
	e.slots.releaseAll(p)
	if f == dead {
		e.spreadDeath(p)
	}
}

func (r *request) goneError() error {
	if r.receive && r.state != posted {
		return r.group.goneError(int(r.head.source))
	}
	return r.group.goneError(int(r.want.source))
}

// goneError is why nothing more can come from a member, or nil if it can.
func (g *Group) goneError(rank int) error {
	if g.absent == 0 {
		return nil
	}
	if rank == AnySource {
		if err := g.deathError(); err != nil || g.absent < len(g.members)-1 {
			return err
		}
		last := len(g.members) - 1
		if last == g.rank {
			last--
		}
		if len(g.members) == 2 {
			return g.goneError(last)
		}
		return faultf(ErrPeerGone, "every other rank of %s has left", g.name).blaming(g.members[last])
	}
	p := g.members[rank]
	if p.fate != present {
		return faultf(ErrPeerGone, "%s %s", g.nameOf(rank), cmp.Or(p.farewell, farewells[p.fate])).blaming(p)
	}
	if g.closedBy[rank] {
		return faultf(ErrPeerGone, "%s has closed %s", g.nameOf(rank), g.name).blaming(p)
	}
	return nil
}

// deathError names a member that has died, if one has.
func (g *Group) deathError() error {
	if rank := slices.IndexFunc(g.members, func(p *peer) bool { return p.fate == dead }); rank >= 0 {
		return g.goneError(rank)
	}
	return nil
}

// spreadDeath passes on a death, for the sake of ranks that have no link to the
// dead one. Rank 0 passes on all, and the others only their first.
func (e *Engine) spreadDeath(p *peer) {
	if e.toldOfDeath && e.config.Rank != 0 || e.worldRank(p) < 0 {
		return
	}
	e.toldOfDeath = true
	for _, other := range e.world.members {
		if other.link.isUp() || other.link == nil && other != e.self && p.link != nil {
			e.notify(other, &head{envelope: envelope{kind: frameDeath, tag: int32(p.identity.Rank)}}, nil)
		}
	}
}

// onDeathNotice believes hearsay only about a rank that this one cannot see.
func (e *Engine) onDeathNotice(worldRank int, from *peer) {
	if uint(worldRank) >= uint(len(e.world.members)) || e.worldRank(from) < 0 {
		return
	}
	switch p := e.world.members[worldRank]; {
	case p.fate == unanswering:
		p.fate = dead
		e.failWhere(e.allGroups(), nil, (*request).goneError)
	case p.link != nil && !p.link.isUp():
		e.peerGone(p, dead, "")
	}
}

// Abort fails every call on every rank of the job.
func (g *Group) Abort(cause error) {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if cause == nil {
		cause = errors.New("it gave no cause")
	}
	e.poll() // an earlier abort is the one that stands
	e.abort(e.config.Rank, cause)
}

func (e *Engine) abort(by int, cause error) {
	if e.aborted != nil || uint(by) >= uint(len(e.world.members)) {
		return
	}
	if e.closing.announced && by != e.config.Rank {
		return // this rank has left, which may be the very reason for the abort
	}
	err := faultf(ErrAborted, "rank %d aborted the job: %v", by, cause)
	err.kinds = append(err.kinds, cause)
	own := by == e.config.Rank
	if err.blame = e.world.members[by]; own {
		err.blame = blamed(cause)
	}
	e.aborted = err
	if e.config.OnAbort != nil {
		e.config.OnAbort(err, own)
	}
	if e.closing.left {
		return
	}

	note := &e.abortNote
	note.rank, note.length = int32(by), int32(copy(note.text[:], noteText(cause)))
	e.self.block.abort = *note
	if e.host.abortedBy.CompareAndSwap(0, uint32(e.self.place+1)) {
		e.announce(true)
	}
	for _, p := range e.world.members {
		if p.link.isUp() {
			e.tellOfAbort(p)
		}
	}
	for _, g := range e.allGroups() {
		if g.err == nil {
			g.shutDown(err)
		}
	}
}

// tellOfAbort leaves out other jobs: they only see this one go.
func (e *Engine) tellOfAbort(p *peer) {
	if note := &e.abortNote; e.worldRank(p) >= 0 {
		e.notify(p, &head{envelope: envelope{kind: frameAbort, tag: note.rank}}, note.text[:note.length])
	}
}
