package member

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/link"
)

// absence is which members of a group have gone.
type absence struct {
	count    int                     // those that have left, died or closed the group
	closedBy map[int]frame.Signature // the last of those, each with its last call
	dead     []int                   // in the order that this rank learned of them
}

// readNewsLocked acts on changes of fate on this host. A rank's fate changes after its last
// frame, so the fates are read first, then the lanes drained, and only then are calls failed.
func (j *job) readNewsLocked() {
	j.Host.TakeNews()
	var gone []*engine.Peer
	for _, p := range j.Neighbors {
		if p != j.Self && p.Fate == link.Present && p.Neighbor.Fate() != hostmem.Present {
			gone = append(gone, p)
		}
	}
	j.DrainLocked(true)
	if by, cause, ok := j.Host.Aborted(); ok && j.aborted == nil {
		j.abortLocked(by, errors.New(string(cause)))
	}
	for _, p := range gone {
		if p.Neighbor.Fate() == hostmem.Left {
			j.recordOf(p).lastCall = p.Neighbor.LastCall()
			j.peerGoneLocked(p, link.Left, "")
		} else {
			j.peerGoneLocked(p, link.Dead, "")
		}
	}
}

// NeighborEnded records that a rank of this host can do nothing more. Unless it had left properly, it is dead.
func (g *Group) NeighborEnded(worldRank int) {
	j := g.job
	j.Lock()
	defer j.Unlock()
	if p := j.world.Members[worldRank]; !j.StoppedLocked() && p.Neighbor != nil {
		p.Neighbor.Ended(p.Fate == link.Present)
	}
}

func (j *job) LinkedLocked(l *link.Link, dialled bool) {
	if p := l.Owner.(*engine.Peer); !j.isGuest(p) { // other jobs only see this rank go
		j.tellOfAbortLocked(p.Identity.Rank)
		if j.stage == lingering {
			j.world.tellClosedLocked(p.Identity.Rank)
		} else if j.stage == flushing {
			j.sayLeavingLocked(p)
		}
		j.keepInTouchLocked()
		j.BroadcastLocked() // a handover may be waiting for it
	}
	if dialled {
		j.PollLocked()
		j.HandOverLocked()
	}
}

func (j *job) EndedLocked(l *link.Link, fate link.Fate, why string) {
	j.peerGoneLocked(l.Owner.(*engine.Peer), fate, why)
}

func (j *job) StarvedLocked(l *link.Link, shortage error, own bool) {
	p := l.Owner.(*engine.Peer)
	groups := slices.DeleteFunc(j.GroupsLocked(), func(g *engine.Group) bool { return Of(g).rankOf(p) == engine.NoRank })
	err := fmt.Errorf("%s has had no link to %s for %v: %w", j.NameOf(j.Self), j.NameOf(p), j.Config.LinkTimeout, shortage)
	// With a shortage of its own this rank can accept no link either, so wildcards fail too.
	j.StarveLocked(p, groups, own, err)
	for _, g := range groups {
		Of(g).starveShrinkLocked(p, err)
	}
}

// peerGoneLocked fails everything that needs p.
func (j *job) peerGoneLocked(p *engine.Peer, fate link.Fate, farewell string) {
	if p.Fate != link.Present {
		return
	}
	record := j.recordOf(p)
	record.farewell = farewell
	if j.DropLocked(p, fate) && record.expendable == 0 && !p.Excused {
		j.Unreported.Add(p.Identity, j.lossError(p, "went before it had every message sent to it").Also(fault.ErrLostWithRank))
	}
	if rank := j.world.rankOf(p); rank != engine.NoRank {
		j.world.calls.CompareLocked(rank, record.lastCall)
	}
	if fate == link.Left {
		j.sawLeaveLocked(p)
	}
	// Deaths come before p is counted, since a wildcard must not find every rank gone with one still to report.
	j.passGoneLocked(&j.predecessor)
	for _, dead := range j.passGoneLocked(&j.successor) {
		if dead != p {
			j.provedDeadLocked(dead)
			j.spreadDeathLocked(dead)
		}
	}
	for g, rank := range j.groupsOf(p) {
		if _, closed := g.absence.closedBy[rank]; !closed {
			g.absence.count++
		}
		g.memberGoneLocked(rank)
	}
	j.rerouteLocked(p)
	if p.Fate == link.Dead {
		j.spreadDeathLocked(p)
	}
	j.keepInTouchLocked()
	j.BroadcastLocked()
}

// provedDeadLocked is for a peer that was only known to have gone.
func (j *job) provedDeadLocked(p *engine.Peer) {
	p.Fate, j.recordOf(p).farewell = link.Dead, ""
	for g, rank := range j.groupsOf(p) {
		g.memberGoneLocked(rank)
	}
}

func (j *job) lossError(p *engine.Peer, how string) *fault.Error {
	return fault.New(fault.ErrPeerGone, "%s %s", j.NameOf(p), how).Also(fault.ErrLoss).Blaming(p.Culprit())
}

// groupsOf gives p's rank in each open group that it is in.
func (j *job) groupsOf(p *engine.Peer) map[*Group]int {
	ranks := map[*Group]int{}
	for _, g := range j.groups() {
		if rank := g.rankOf(p); rank != engine.NoRank {
			ranks[g] = rank
		}
	}
	return ranks
}

// memberGoneLocked acts on a member that is counted as absent, and again if it then proves dead.
func (g *Group) memberGoneLocked(rank int) {
	if g.Members[rank].Fate == link.Dead && !slices.Contains(g.absence.dead, rank) {
		g.absence.dead = append(g.absence.dead, rank)
		g.MemberDiedLocked(rank)
		for member := range g.watches.subscribers {
			g.tellOfDeathsLocked(member, rank)
		}
	}
	g.watchSentinelsLocked()
	g.MemberGoneLocked(rank)
	g.advanceShrinkLocked()
}

func (g *Group) ClosedLocked(rank int) { g.memberClosedLocked(rank, frame.Signature{}) }

// memberClosedLocked notes that a member has closed g. Last is its last call, if that is known.
func (g *Group) memberClosedLocked(rank int, last frame.Signature) {
	g.calls.CompareLocked(rank, last)
	if _, closed := g.absence.closedBy[rank]; closed {
		return
	}
	if put(&g.absence.closedBy, rank, last); g.Members[rank].Fate == link.Present {
		g.absence.count++
	}
	g.memberGoneLocked(rank)
}

// AnyAbsentLocked reports whether any member has gone.
func (g *Group) AnyAbsentLocked() bool { return g.absence.count > 0 }

// AbsentLocked reports whether a member has left, died or closed g.
func (g *Group) AbsentLocked(rank int) bool {
	_, closed := g.absence.closedBy[rank]
	return closed || g.Members[rank].Fate != link.Present
}

// LastCallLocked is the last collective of a member that has gone; zero if that is not known.
func (g *Group) LastCallLocked(rank int) frame.Signature {
	if g.IsWorld() {
		return g.job.recordOf(g.Members[rank]).lastCall
	}
	return g.absence.closedBy[rank]
}

func (g *Group) GoneLocked(rank int) error {
	switch {
	case g.absence.count == 0:
		return nil
	case rank == engine.AnySource:
		return g.allGoneLocked()
	case !g.AbsentLocked(rank):
		return nil
	}
	p, how := g.Members[rank], "has closed "+g.Name()
	switch p.Fate {
	case link.Left:
		how = "has left"
	case link.Refusing:
		how = fmt.Sprintf("refuses connections at %s: unless a firewall does that, it has left or died", p.Link.Address)
	case link.Dead, link.Unreachable:
		how = cmp.Or(g.job.recordOf(p).farewell, "has died")
	}
	return fault.New(fault.ErrPeerGone, "%s %s", g.NameOf(rank), how).Blaming(p.Culprit())
}

// errAllGone marks the error of a wildcard with nobody to wait for. It follows from some member, but names no peer.
var errAllGone = errors.New("no other rank is left")

// allGoneLocked is why a wildcard cannot go on waiting, or nil if it can.
func (g *Group) allGoneLocked() error {
	if g.absence.count < g.Size()-1 {
		return nil
	}
	return fault.Amplified(g.howAllWentLocked(), "").Also(errAllGone)
}

func (g *Group) howAllWentLocked() error {
	if err := g.DeathLocked(); err != nil {
		return fault.Amplified(err, ", and no other rank of %s is left", g.Name())
	}
	if rank := g.firstWith(link.Unreachable); rank >= 0 { // it has not left
		return g.GoneLocked(rank)
	}
	last := g.Size() - 1
	if last == g.Rank() {
		last--
	}
	if g.Size() == 2 {
		return g.GoneLocked(last)
	}
	err := fault.New(fault.ErrPeerGone, "every other rank of %s has left", g.Name()).Blaming(g.Members[last].Culprit())
	if rank := g.firstWith(link.Refusing); rank >= 0 {
		return fault.Amplified(err, ", it seems; %v", g.GoneLocked(rank))
	}
	return err
}

func (g *Group) firstWith(fate link.Fate) int {
	return slices.IndexFunc(g.Members, func(p *engine.Peer) bool { return p.Fate == fate })
}

func (g *Group) DesertedLocked() bool {
	a := &g.absence
	return g.Err == nil && a.count > 0 && a.count >= g.Size()-1 && g.firstWith(link.Unreachable) < 0
}

func (g *Group) DeathLocked() error {
	if len(g.absence.dead) == 0 {
		return nil
	}
	return g.GoneLocked(g.absence.dead[0])
}

// spreadDeathLocked passes on a death, for the sake of ranks that cannot see the dead one.
func (j *job) spreadDeathLocked(p *engine.Peer) {
	if rank := j.world.rankOf(p); rank != engine.NoRank && j.spansHosts() && !j.recordOf(p).deathSpread && j.stage < announced {
		j.recordOf(p).deathSpread = true
		notice := noticeHead{kind: deathNotice, subject: int32(rank)}.with(nil)
		j.world.spreadLocked(notice, rank)
		// The ranks after this one may take the notice on, and then die too.
		if before := j.at(&j.predecessor); before != nil && before != p {
			j.world.tellLocked(before.Identity.Rank, frame.Notice, frame.Head{}, notice)
		}
	}
}

// hearOfDeathLocked believes a notice only about a rank that this one cannot see.
func (j *job) hearOfDeathLocked(p *engine.Peer) {
	switch {
	case p.Fate == link.Refusing || p.Fate == link.Unreachable:
		j.provedDeadLocked(p)
	case p.Link != nil && !p.Link.Up():
		j.peerGoneLocked(p, link.Dead, "")
	}
	j.spreadDeathLocked(p)
}

// CutOffFrom reports whether this rank has lost a member in a way that may be the
// network's doing, so that the member may well be alive. A link that rank 0 resets
// counts too: it does that to a rank that it has given up.
func (g *Group) CutOffFrom(rank int) bool {
	g.job.Lock()
	defer g.job.Unlock()
	p := g.Members[rank]
	return p.Link != nil && (p.Fate == link.Unreachable || p.Fate == link.Dead && (g.job.recordOf(p).farewell != "" || rank == 0))
}
