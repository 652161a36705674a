package engine

import (
	"errors"
	"slices"
	"strings"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A notice is news that every member of a group must hear: a death or an abort,
// on the world, or that the group is broken. No rank tells them all. Each that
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
)

// A noticeHead begins the body of a frameNotice. The text of the cause follows.
type noticeHead struct {
	kind    noticeKind
	subject int32 // the member that died, aborted the job or broke the group
	culprit int32 // the member that a break follows from, or -1
	class   int32 // of a break: an index into breakKinds
}

const noticeHeadSize = 16

// breakKinds are the kinds that a break's cause keeps on other ranks. The first stands for any other.
var breakKinds = []error{fault.ErrAborted, fault.ErrMismatch, fault.ErrPeerGone}

func (h noticeHead) with(text []byte) []byte { return slices.Concat(sys.BytesOf(&h), text) }

// A relay is a notice for which no other member has yet taken responsibility.
type relay struct {
	id     uint64
	group  *Group
	body   []byte
	dead   int // the member that a death notice is about, or NoRank
	places int // to the member that has been asked
}

func (r *relay) asked() *peer { return r.group.members[r.group.after(r.places)] }

// spreadLocked passes a notice on. It leaves out the dead member that it may be
// about, where a frame left unread would look like a lost message.
func (g *Group) spreadLocked(body []byte, dead int) {
	e, size := g.engine, len(g.members)
	for places := 2; places < size; places++ {
		if (places&(places-1) == 0 || size <= tellAllUpTo) && g.after(places) != dead {
			g.tellLocked(g.after(places), frameNotice, head{}, body)
		}
	}
	e.output.transfers++
	r := &relay{id: e.output.transfers, group: g, body: body, dead: dead}
	put(&e.news.relays, r.id, r)
	e.retainLocked(g)
	e.askNextLocked(r)
}

func (e *Engine) askNextLocked(r *relay) {
	g := r.group
	for r.places++; r.places < len(g.members); r.places++ {
		if rank := g.after(r.places); rank != r.dead && !g.isAbsentLocked(rank) {
			g.tellLocked(rank, frameNotice, head{transfer: r.id}, r.body)
			return
		}
	}
	e.endRelayLocked(r)
}

func (e *Engine) endRelayLocked(r *relay) {
	delete(e.news.relays, r.id)
	e.dismissLocked(r.group)
	e.alertLocked()
}

func (e *Engine) onNotedLocked(p *peer, h *head) {
	switch r := e.news.relays[h.transfer]; {
	case r == nil || r.asked() != p:
	case h.flag != 0:
		e.endRelayLocked(r)
	default:
		e.askNextLocked(r)
	}
}

// rerouteLocked finds another member for the notices that p, which has gone, was asked to pass on.
func (e *Engine) rerouteLocked(p *peer) {
	for _, r := range e.news.relays {
		if r.asked() == p {
			e.askNextLocked(r)
		}
	}
}

func (e *Engine) onNoticeLocked(p *peer, h *head, body []byte) error {
	if len(body) < noticeHeadSize {
		return errBadFrame
	}
	var n noticeHead
	text := body[copy(sys.BytesOf(&n), body):]
	g := e.groups.find(h.group)
	if h.group == e.world.id {
		g = e.world
	}
	if g != nil && n.kind == breakNotice && g.closed.Load() && g.cause == nil {
		g.brokenAfterClose = true
		e.unreported.remove(g)
	}
	passing := false
	if g != nil && !e.closing.announced {
		size := int32(len(g.members))
		if !g.sentBy(h, p) || n.subject < 0 || max(n.subject, n.culprit) >= size || uint(n.class) >= uint(len(breakKinds)) {
			return errBadFrame
		}
		passing = g.heedLocked(n, text)
	}
	if h.transfer != 0 {
		e.notifyLocked(p, &head{envelope: envelope{kind: frameNoted}, transfer: h.transfer, flag: flagIf(passing)}, nil)
	}
	return nil
}

// heedLocked acts on a notice, and reports whether this rank passes it on, or has before.
func (g *Group) heedLocked(n noticeHead, text []byte) bool {
	e := g.engine
	switch {
	case n.kind == deathNotice:
		e.hearOfDeathLocked(g.members[n.subject])
	case n.kind == abortNotice && g == e.world:
		e.abortLocked(int(n.subject), errors.New(string(text)))
	case n.kind == breakNotice && g.err == nil:
		g.breakWithLocked(n.with(text), g.heardBreak(n, text))
	default:
		return g.cause != nil || e.news.aborted != nil
	}
	return true
}

// heardBreak is the error of a group that another member broke.
func (g *Group) heardBreak(n noticeHead, text []byte) error {
	kind := breakKinds[n.class]
	culprit := g.members[n.subject].culprit()
	if n.culprit >= 0 {
		culprit = g.members[n.culprit].culprit()
	} else if kind == fault.ErrMismatch {
		culprit = nil
	}
	if kind == fault.ErrAborted {
		return fault.New(kind, "%s broke off %s: %s", g.nameOf(int(n.subject)), g.name, text).Blaming(culprit)
	}
	// A disagreement or a departure reads the same from every rank.
	return fault.New(fault.ErrAborted, "%s", text).Also(kind).Blaming(culprit)
}

// breakOffLocked breaks g on every member, so that none waits for this one.
func (g *Group) breakOffLocked(cause error) {
	if g.err != nil {
		return
	}
	n := noticeHead{kind: breakNotice, subject: int32(g.rank), culprit: int32(max(g.blamed(cause), -1))}
	for class, kind := range breakKinds {
		if errors.Is(cause, kind) {
			n.class = int32(class)
		}
	}
	g.cause = n.with(causeText(cause))
	g.tellCauseNearbyLocked()
	err := fault.New(fault.ErrAborted, "%s is broken: %v", g.name, cause).Also(breakKinds[n.class]).Blaming(fault.Blamed(cause))
	g.breakWithLocked(g.cause, err)
}

func (g *Group) breakWithLocked(notice []byte, err error) {
	g.cause = notice
	for member := range g.watches.subscribers {
		g.tellCauseLocked(member)
	}
	g.spreadLocked(notice, NoRank)
	g.shutDownLocked(err)
}

// tellCauseLocked tells one member why g is broken, if it is.
func (g *Group) tellCauseLocked(member int) {
	if g.cause != nil && member != g.rank {
		g.tellLocked(member, frameNotice, head{}, g.cause)
	}
}

// tellCauseNearbyLocked tells the members that can be reached without dialling.
// They are the ones that see what this rank does next, such as leaving, and
// should not see that before they know why.
func (g *Group) tellCauseNearbyLocked() {
	if g.cause == nil || g.causeTold {
		return
	}
	g.causeTold = true
	for member, p := range g.members {
		if p.remote == nil || p.remote.hasStream() {
			g.tellCauseLocked(member)
		}
	}
}

func (g *Group) tellOfDeathLocked(member, dead int) {
	g.tellLocked(member, frameNotice, head{}, noticeHead{kind: deathNotice, subject: int32(dead)}.with(nil))
}

// causeText is as much of err as other ranks are told.
func causeText(err error) []byte {
	text := err.Error()
	return []byte(strings.ToValidUTF8(text[:min(len(text), hostmem.MaxCause)], ""))
}
