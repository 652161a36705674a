package member

import (
	"errors"
	"slices"
	"strings"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/progress"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A notice is news that every member of a group must hear: a death or an abort,
// on the world, or that the group is broken or revoked. No rank tells them all. Each that
// hears one for the first time passes it to the members 1, 2, 4, ... places on,
// so it reaches p ranks in log p hops, over log p links each.
//
// The hop of one place is what makes it certain. That member must answer that it
// is passing the notice on. If it cannot, or has gone, the next is asked.

// tellAllUpTo is the size of group in which hops would save no links.
const tellAllUpTo = 8

type noticeKind int32

const (
	deathNotice noticeKind = iota
	abortNotice
	breakNotice
	revokeNotice
)

// A noticeHead begins the body of a frame.Notice. The text of the cause follows.
type noticeHead struct {
	kind    noticeKind
	subject int32 // the member that died, aborted the job or broke the group
	culprit int32 // the member that a break follows from, or -1
	class   int32 // of a break: an index into breakKinds
}

const noticeHeadSize = 16

// breakKinds are the kinds that a break's cause keeps on other ranks. The first stands for any other.
var breakKinds = []error{fault.ErrAborted, fault.ErrMismatch, fault.ErrPeerGone, errShrinkFailed}

func (h noticeHead) with(text []byte) []byte { return slices.Concat(sys.BytesOf(&h), text) }

// A relay is a notice for which no other member has yet taken responsibility.
type relay struct {
	id     uint64
	group  *Group
	body   []byte
	dead   int // the member that a death notice is about, or engine.NoRank
	places int // to the member that has been asked
}

func (r *relay) asked() *engine.Peer { return r.group.Members[r.group.after(r.places)] }

// spreadLocked passes a notice on. It leaves out the dead member that it may be about.
func (g *Group) spreadLocked(body []byte, dead int) {
	j, size := g.job, g.Size()
	for places := 2; places < size; places++ {
		if (places&(places-1) == 0 || size <= tellAllUpTo) && g.after(places) != dead {
			g.tellLocked(g.after(places), frame.Notice, frame.Head{}, body)
		}
	}
	r := &relay{id: j.NewIDLocked(), group: g, body: body, dead: dead}
	j.relays[r.id] = r
	j.Awaiting++
	j.RemindLocked(progress.Soon)
	j.keepGuestsLocked(g, 1)
	j.askNextLocked(r)
}

func (j *job) askNextLocked(r *relay) {
	g := r.group
	r.places = g.seek(r.places+1, func(rank int, _ *engine.Peer) bool { return rank != r.dead && !g.AbsentLocked(rank) })
	if r.places < g.Size() {
		g.tellLocked(g.after(r.places), frame.Notice, frame.Head{ID: r.id}, r.body)
	} else {
		j.endRelayLocked(r)
	}
}

func (j *job) endRelayLocked(r *relay) {
	delete(j.relays, r.id)
	j.Awaiting--
	j.keepGuestsLocked(r.group, -1)
	j.BroadcastLocked()
}

func (j *job) onNotedLocked(p *engine.Peer, h *frame.Head) {
	switch r := j.relays[h.ID]; {
	case r == nil || r.asked() != p:
	case h.Flag != 0:
		j.endRelayLocked(r)
	default:
		j.askNextLocked(r)
	}
}

// rerouteLocked finds another member for the notices that p, which has gone, was asked to pass on.
func (j *job) rerouteLocked(p *engine.Peer) {
	for _, r := range j.relays {
		if r.asked() == p {
			j.askNextLocked(r)
		}
	}
}

func (j *job) onNoticeLocked(g *Group, p *engine.Peer, h *frame.Head, body []byte) error {
	if len(body) < noticeHeadSize {
		return frame.ErrBad
	}
	var n noticeHead
	text := body[copy(sys.BytesOf(&n), body):]
	if g != nil && n.kind >= breakNotice && g.Closed.Load() && g.cause == nil {
		g.brokenAfterClose = true
		j.Unreported.Remove(g)
	}
	passing := false
	if g != nil && j.stage < announced {
		size := int32(g.Size())
		if !g.SentBy(h, p) || n.subject < 0 || max(n.subject, n.culprit) >= size || uint(n.class) >= uint(len(breakKinds)) {
			return frame.ErrBad
		}
		passing = g.heedLocked(n, text)
	}
	if h.ID != 0 {
		j.post(p, frame.Noted, frame.Head{ID: h.ID, Flag: frame.FlagIf(passing)})
	}
	return nil
}

// heedLocked acts on a notice, and reports whether this rank passes it on, or has before.
func (g *Group) heedLocked(n noticeHead, text []byte) bool {
	j := g.job
	switch {
	case n.kind == deathNotice:
		j.hearOfDeathLocked(g.Members[n.subject])
	case n.kind == abortNotice && g == j.world:
		j.abortLocked(int(n.subject), errors.New(string(text)))
	case n.kind == breakNotice && g.Err == nil:
		g.breakWithLocked(n.with(text), g.heardBreak(n, text))
	case n.kind == revokeNotice:
		g.revokeForLocked(text, int(n.culprit))
		return g.isRevokedLocked() || j.aborted != nil
	default:
		return g.cause != nil || j.aborted != nil
	}
	return true
}

// heardBreak is the error of a group that another member broke.
func (g *Group) heardBreak(n noticeHead, text []byte) error {
	kind := breakKinds[n.class]
	culprit := g.Members[n.subject].Culprit()
	if n.culprit >= 0 {
		culprit = g.Members[n.culprit].Culprit()
	} else if kind == fault.ErrMismatch {
		culprit = nil
	}
	if kind == fault.ErrAborted {
		return fault.New(kind, "%s broke off %s: %s", g.NameOf(int(n.subject)), g.Name(), text).Blaming(culprit)
	}
	// A disagreement or a departure reads the same from every rank.
	return fault.New(fault.ErrAborted, "%s", text).Also(kind).Blaming(culprit)
}

// BreakLocked breaks g on every member, so that none waits for this one.
func (g *Group) BreakLocked(cause error) {
	if g.Err != nil {
		return
	}
	n := noticeHead{kind: breakNotice, subject: int32(g.Rank()), culprit: int32(max(g.Blamed(cause), -1))}
	for class, kind := range breakKinds {
		if errors.Is(cause, kind) {
			n.class = int32(class)
		}
	}
	g.cause = n.with(causeText(cause))
	g.tellCauseNearbyLocked()
	err := fault.New(fault.ErrAborted, "%s is broken: %v", g.Name(), cause).Also(breakKinds[n.class]).Blaming(fault.Blamed(cause))
	g.breakWithLocked(g.cause, err)
}

func (g *Group) breakWithLocked(notice []byte, err error) {
	g.cause = notice
	for member := range g.watches.subscribers {
		g.tellCauseLocked(member)
	}
	g.spreadLocked(notice, engine.NoRank)
	g.shutDownLocked(err)
}

// BrokenLocked reports whether this rank or another has broken g, even if that was after it was closed.
func (g *Group) BrokenLocked() bool { return g.cause != nil || g.brokenAfterClose }

// tellCauseLocked tells one member why g is broken, if it is.
func (g *Group) tellCauseLocked(member int) {
	if g.cause != nil && member != g.Rank() {
		g.tellLocked(member, frame.Notice, frame.Head{}, g.cause)
	}
}

// tellCauseNearbyLocked keeps members from seeing this rank go before they know why.
func (g *Group) tellCauseNearbyLocked() {
	if g.cause != nil {
		for member := range g.nearby {
			g.tellCauseLocked(member)
		}
	}
}

// tellOfDeathsLocked is for a subscriber, if g has members of another job, whom no world's notice reaches.
func (g *Group) tellOfDeathsLocked(member int, dead ...int) {
	for i := 0; g.mixed && i < len(dead); i++ {
		g.tellLocked(member, frame.Notice, frame.Head{}, noticeHead{kind: deathNotice, subject: int32(dead[i])}.with(nil))
	}
}

// causeText is as much of err as other ranks are told.
func causeText(err error) []byte {
	text := err.Error()
	return []byte(strings.ToValidUTF8(text[:min(len(text), hostmem.MaxCause)], ""))
}
