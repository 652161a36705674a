package engine

// How a rank comes to know that a member has gone:
//
//   - The segment says when a neighbor leaves the world or dies, and a link
//     says the same of the rank at its other end.
//   - Each rank keeps a link to a witness on another host, which will see it die
//     even if its whole host does, and send a notice of that.
//   - Each rank watches its successor, the next in the world that is still there,
//     so a rank whose successors have all gone knows that it is the last.
//   - A call that stalls on one member watches it: it dials it and, on a derived
//     group, subscribes to its closing that group.
//   - A wildcard fails only on a death or when every other member has gone, so
//     on a derived group it watches just one member at a time, of each job.
//
// So links grow with the peers that a rank really uses, not with the job.

// watches is whom a group watches, and who watches it.
type watches struct {
	watched     map[int]bool
	subscribers map[int]bool
	// sentinels has, for each job, how far after this rank the member is that
	// wildcards watch. It is nil until a wildcard has stalled.
	sentinels map[uint64]int
}

// needsWatchLocked reports whether a wait for a member, or for AnySource, might
// not hear of its going.
func (g *Group) needsWatchLocked(rank int) bool {
	switch {
	case g.err != nil || rank == NoRank || rank == g.rank:
		return false
	case g == g.engine.world:
		return rank != AnySource && g.members[rank].remote != nil && !g.members[rank].remote.wanted
	case rank == AnySource:
		return g.watches.sentinels == nil
	}
	return !g.watches.watched[rank]
}

// watchLocked makes sure that it will.
func (g *Group) watchLocked(rank int) {
	switch {
	case !g.needsWatchLocked(rank):
	case g == g.engine.world:
		g.engine.connectLocked(g.members[rank])
	case rank == AnySource:
		for _, p := range g.members {
			put(&g.watches.sentinels, p.identity.Job, 1)
		}
		g.watchSentinelsLocked()
	default:
		put(&g.watches.watched, rank, true)
		g.tellLocked(rank, frameAsk, head{}, nil)
	}
}

// watchSentinelsLocked replaces any that has gone.
func (g *Group) watchSentinelsLocked() {
	for job, places := range g.watches.sentinels {
		for ; places < len(g.members); places++ {
			if rank := g.after(places); g.members[rank].identity.Job == job && !g.isAbsentLocked(rank) {
				g.watchLocked(rank)
				break
			}
		}
		g.watches.sentinels[job] = places
	}
}

// keepInTouchLocked makes sure that this rank has a successor in sight, and a witness.
func (e *Engine) keepInTouchLocked() {
	if !e.spansHosts() || e.closing.begun {
		return
	}
	world, n := e.world, &e.news
	for ; n.skipped+1 < len(world.members); n.skipped++ {
		if p := world.members[world.after(n.skipped+1)]; p.fate == present {
			e.connectLocked(p)
			break
		}
	}
	// Starting a host's length further on gives each rank of the next host one to witness.
	for ; n.witnesses < len(world.members); n.witnesses++ {
		if p := world.members[world.after(len(e.neighbors)+n.witnesses)]; p.fate == present && p.remote != nil {
			e.connectLocked(p)
			break
		}
	}
}

// spansHosts reports whether the job has more than one. The lock may be held or not.
func (e *Engine) spansHosts() bool { return len(e.neighbors) < len(e.config.Host) }

// departedAfterLocked counts the ranks just after this one that are known to have gone.
func (e *Engine) departedAfterLocked() int {
	world, count := e.world, 0
	for count+1 < len(world.members) {
		if f := world.members[world.after(count+1)].fate; f == present || f == unreachable {
			break
		}
		count++
	}
	return count
}

// onByeLocked acts on a goodbye. One from this rank's successor also says which
// ranks after that have gone, which saves dialling each of them to find out.
func (e *Engine) onByeLocked(p *peer, h *head) {
	members := e.world.members
	if members[e.world.after(e.news.skipped+1)] == p {
		for i := range min(int(h.size), len(members)) {
			if q := members[(p.identity.Rank+1+i)%len(members)]; q.remote != nil && !q.remote.hasStream() {
				e.unansweredLocked(q)
			}
		}
	}
	p.lastCall = h.call
	e.hangUpLocked(p)
}

// onAskLocked answers a member that has stalled on this rank.
func (e *Engine) onAskLocked(p *peer, h *head) {
	g := e.groups.find(h.group)
	if g == nil {
		if h.group != e.world.id {
			e.notifyLocked(p, &head{envelope: envelope{kind: frameClosed, group: h.group}}, nil)
		}
		return
	}
	if !g.sentBy(h, p) {
		return
	}
	member := int(h.source)
	g.tellCauseLocked(member)
	if h.call.Seq > 0 && g.cause == nil {
		g.answerLocked(member, h.call, h.flag != 0)
	}
	if g.closed.Load() && g != e.world { // leaving the world is announced when all is sent
		g.tellLocked(member, frameClosed, head{call: *g.history.latest()}, nil)
		return
	}
	put(&g.watches.subscribers, member, true)
	if dead := g.absence.firstDead - 1; g.mixed && dead >= 0 {
		g.tellOfDeathLocked(member, dead)
	}
}

// onMemberNewsLocked acts on what a member says of its own part in a group.
func (e *Engine) onMemberNewsLocked(p *peer, h *head) {
	g := e.groups.find(h.group)
	if g == nil || g.err != nil {
		return
	}
	switch member := g.rankOf(p); {
	case member == NoRank:
	case h.kind == frameHistory:
		g.compareForCallLocked(member, h.call)
	case h.kind == frameAnswer:
		g.onAnswerLocked(member, h)
	default:
		g.memberClosedLocked(member, h.call)
	}
}
