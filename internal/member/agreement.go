package member

import (
	"slices"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/frame"
)

// An agreement settles which members of a group survive, whichever of them go meanwhile.
//
// The root is the lowest member that is not absent. Each member watches the nearest below it, and so
// learns when it has become the root. A root sends two waves down a tree of the members above it,
// each of which comes back once all have answered or are absent:
//
//	count    A member answers once it has called Shrink, and says who is absent.
//	propose  A member makes the proposed group, and holds it unless it holds a higher root's.
//	         A root that holds a proposal already must propose that one.
//
// Then it decides. The invariant: from the first decision on, every member that is not absent holds
// that proposal. It held when the wave came back; a lower root's wave that is still on its way
// changes nothing; and a later root starts only when this one is absent, so it proposes the same.
//
// So nobody needs a rank that has decided. If it closes the group or goes, a later root decides
// alike. While it stays, its handlers give the decision to whoever asks, which the lowest undecided
// member has done by watching it. A rank uses up to fanOut+2 links, and one more for each absence.
// internal/testing/model/shrink.pml checks this.
type agreement struct {
	group *Group
	round uint32 // how many the group has had before
	call  *shrinkCall

	contacts map[int]bool // the members to tell of the decision
	watched  int          // the nearest member below; negative once this rank is the root
	absent   rankSet
	waves    []*wave

	held proposal
	// drafts has the group of each proposal that was ever held, since a later root may bring one back.
	drafts map[uint64]*Group
}

const fanOut = 8

// A proposal is a group to be. Its id is 0 in a count.
type proposal struct {
	id     uint64
	root   int
	absent rankSet
}

// A wave is this rank's part in one. There may be several: an asker that goes is replaced by
// another, whose request may overtake its own.
type wave struct {
	proposal
	asker  int    // this rank, if it is the root
	ticket uint64 // the asker's
	end    int    // this rank answers for the members from itself up to there

	own      uint64 // this rank's ticket; 0 until it has passed the wave on
	branches []branch
}

// A branch is the members from first up to end. First is asked, and answers for the rest.
type branch struct {
	first, end int
	asked      bool
}

// A step is the Tag of a frame.Shrink. Its Count is the round.
type step int32

const (
	watchStep  step = iota // tell the sender of the decision
	waveStep               // ID is a ticket, Type a proposal, Slot its root, Size the end; the body is who is absent
	answerStep             // to the ticket in ID; the body is who is absent
	decideStep             // Type is the proposal
)

// A rankSet has a bit for each member.
type rankSet []byte

func rankSetLen(size int) int       { return (size + 7) / 8 }
func (s rankSet) has(rank int) bool { return s[rank/8]&(1<<(rank%8)) != 0 }
func (s rankSet) add(rank int)      { s[rank/8] |= 1 << (rank % 8) }

func (s rankSet) addAll(other rankSet) {
	for i, bits := range other {
		s[i] |= bits
	}
}

// agreementLocked is for a round that this rank has not decided.
func (g *Group) agreementLocked(round uint32) *agreement {
	if g.shrinks.agreements[round] == nil {
		put(&g.shrinks.agreements, round, &agreement{group: g, round: round, watched: g.Rank(), absent: make(rankSet, rankSetLen(g.Size()))})
	}
	return g.shrinks.agreements[round]
}

func (g *Group) tellStepLocked(rank int, s step, round uint32, h frame.Head, body []byte) {
	h.Tag, h.Count = int32(s), round
	g.tellLocked(rank, frame.Shrink, h, body)
}

// tellLocked also watches the member, as every frame.Shrink does. One that is new is first told that
// the group is revoked: the ranks that were passing that on may have died, and it would never call Shrink.
func (a *agreement) tellLocked(rank int, s step, h frame.Head, body []byte) {
	if !a.contacts[rank] {
		a.group.tellCauseLocked(rank)
	}
	put(&a.contacts, rank, true)
	a.group.tellStepLocked(rank, s, a.round, h, body)
}

// onShrinkLocked takes a frame from a member.
func (g *Group) onShrinkLocked(h *frame.Head, body []byte) error {
	from, s := int(h.Source), step(h.Tag)
	switch {
	case s < watchStep || s > decideStep,
		(s == waveStep || s == answerStep) && len(body) != rankSetLen(g.Size()),
		s == waveStep && (h.Size <= int64(g.Rank()) || h.Size > int64(g.Size()) || from >= g.Rank()):
		return frame.ErrBad
	case !g.watches.subscribers[from] || g.Closed.Load():
		g.SubscribeLocked(from)
	}
	if g.Closed.Load() {
		return nil
	}
	// A member can be only one round behind, since the next cannot end without it.
	if h.Count < g.shrinks.decided {
		if s != decideStep {
			g.tellStepLocked(from, decideStep, h.Count, frame.Head{Envelope: frame.Envelope{Type: g.shrinks.decision}}, nil)
		}
		return nil
	}
	a := g.agreementLocked(h.Count)
	put(&a.contacts, from, true)
	switch s {
	case waveStep:
		a.waves = append(a.waves, &wave{proposal: proposal{h.Type, int(h.Slot), slices.Clone(body)}, asker: from, ticket: h.ID, end: int(h.Size)})
	case answerStep:
		a.absent.addAll(body)
		if i := slices.IndexFunc(a.waves, func(w *wave) bool { return w.own == h.ID }); i >= 0 {
			w := a.waves[i]
			w.branches = slices.DeleteFunc(w.branches, func(b branch) bool { return b.first == from })
		}
	case decideStep:
		if a.call != nil { // if not, the others have given this rank up; it will ask again
			delete(a.contacts, from)
			a.decideLocked(h.Type)
		}
	}
	g.advanceShrinkLocked()
	return nil
}

// advanceShrinkLocked does all that can be done. It follows each frame, and each absence.
func (g *Group) advanceShrinkLocked() {
	a := g.shrinks.current()
	if a == nil || g.job.aborted != nil {
		return
	}
	a.watchLocked()
	for i := 0; i < len(a.waves); {
		w := a.waves[i]
		outdated := w.own == 0 && !a.takeLocked(w)
		if !outdated && !a.askLocked(w) {
			i++
			continue
		}
		if a.waves = slices.Delete(a.waves, i, i+1); !outdated {
			a.finishLocked(w)
		}
	}
}

// watchLocked keeps a lower member in sight, or else starts the count.
func (a *agreement) watchLocked() {
	g, before := a.group, a.watched
	for a.watched == g.Rank() || a.watched >= 0 && g.AbsentLocked(a.watched) {
		a.watched--
	}
	switch {
	case a.watched == before:
	case a.watched >= 0:
		a.tellLocked(a.watched, watchStep, frame.Head{}, nil)
	default:
		a.leadLocked(proposal{absent: a.absent})
	}
}

func (a *agreement) leadLocked(p proposal) {
	p.root = a.group.Rank()
	a.waves = append(a.waves, &wave{proposal: p, asker: p.root, end: a.group.Size()})
}

// takeLocked holds a wave's proposal and divides up its members. It reports false for one whose root has been replaced.
func (a *agreement) takeLocked(w *wave) bool {
	g := a.group
	if w.root < a.held.root {
		return false
	}
	if w.id != 0 {
		a.held = w.proposal
		a.draftLocked()
	}
	w.own = g.job.NewIDLocked()
	first := g.Rank() + 1
	for width := (w.end - first + fanOut - 1) / fanOut; first < w.end; first += width {
		w.branches = append(w.branches, branch{first: first, end: min(first+width, w.end)})
	}
	return true
}

// draftLocked makes the group that is held. So all its members have it before any has decided, and uses it.
func (a *agreement) draftLocked() {
	g, p := a.group, a.held
	if a.drafts[p.id] != nil || p.absent.has(g.Rank()) {
		return
	}
	var members []*engine.Peer
	for rank, member := range g.Members {
		if !p.absent.has(rank) {
			members = append(members, member)
		}
	}
	put(&a.drafts, p.id, g.job.addGroupLocked(p.id, a.call.name, members))
}

// askLocked passes w to the first member of each branch that is not absent. It reports whether no answer is due.
func (a *agreement) askLocked(w *wave) bool {
	for i := range w.branches {
		b := &w.branches[i]
		for ; b.first < b.end && a.group.AbsentLocked(b.first); b.first++ {
			a.absent.add(b.first)
			b.asked = false
		}
		if b.first < b.end && !b.asked {
			b.asked = true
			a.tellLocked(b.first, waveStep, frame.Head{Envelope: frame.Envelope{Type: w.id}, ID: w.own, Slot: uint32(w.root), Size: int64(b.end)}, w.absent)
		}
	}
	w.branches = slices.DeleteFunc(w.branches, func(b branch) bool { return b.first == b.end })
	return len(w.branches) == 0
}

// finishLocked is for a wave that has come back.
func (a *agreement) finishLocked(w *wave) {
	g := a.group
	for rank := range g.Members {
		if g.AbsentLocked(rank) {
			a.absent.add(rank)
		}
	}
	switch {
	case w.asker != g.Rank():
		a.tellLocked(w.asker, answerStep, frame.Head{ID: w.ticket}, a.absent)
	case w.id != 0:
		a.decideLocked(w.id)
	case a.held.id != 0:
		a.leadLocked(a.held)
	default:
		a.leadLocked(proposal{id: engine.RandomID() | 1, absent: slices.Clone(a.absent)})
	}
}

func (a *agreement) decideLocked(id uint64) {
	g, shrunk := a.group, a.drafts[id]
	g.shrinks.decided, g.shrinks.decision = a.round+1, id
	for rank := range a.contacts {
		a.tellLocked(rank, decideStep, frame.Head{Envelope: frame.Envelope{Type: id}}, nil)
	}
	delete(a.drafts, id)
	a.endLocked()
	a.call.deliverLocked(g, shrunk)
}

// endLocked is for an agreement that this rank has joined.
func (a *agreement) endLocked() {
	j := a.group.job
	delete(a.group.shrinks.agreements, a.round)
	for _, draft := range a.drafts {
		draft.closeLocked()
	}
	a.waves = nil
	j.Awaiting--
	j.BroadcastLocked()
}
