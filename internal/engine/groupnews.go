package engine

import (
	"bytes"
	"errors"
	"fmt"
)

// breakOff breaks g on every member, so that none waits for this one.
func (g *Group) breakOff(cause error) {
	if g.err != nil {
		return
	}
	notice := head{envelope: envelope{tag: int32(classOf(cause))}, size: int64(max(g.rankOf(blamed(cause)), -1)), elements: int64(g.rank)}
	text := noteText(cause)
	for rank := range g.members {
		if rank != g.rank {
			g.tell(rank, frameBroken, notice, text)
		}
	}
	err := faultf(ErrAborted, "%s is broken: %v", g.name, cause).blaming(blamed(cause))
	err.kinds = append(err.kinds, classKinds[classOf(cause)])
	g.shutDown(err)
}

func (e *Engine) onGroupNews(p *peer, h *head, body []byte) error {
	g := e.group(h.group)
	if g == nil || g.err != nil {
		return nil
	}
	source := g.rankOf(p)
	if source == NoRank {
		return errBadFrame
	}
	switch h.kind {
	case frameAnswer:
		if h.call.Kind == 0 && h.call.Seq == g.call.Seq {
			g.forgottenBy = source + 1
		}
		g.compare(source, &h.call)
	case frameClosed:
		g.memberClosed(source, &h.call)
	case frameBroken:
		if uint(h.tag) >= uint(len(classKinds)) || max(h.size, h.elements) >= int64(len(g.members)) {
			return errBadFrame
		}
		err := faultf(ErrAborted, "%s broke off %s: %s", g.nameOf(int(h.elements)), g.name, body).blaming(g.members[h.elements])
		if kind := classKinds[h.tag]; kind != ErrAborted {
			// A disagreement or a departure reads the same from every rank.
			err.text, err.kinds = string(body), append(err.kinds, kind)
		}
		if h.size >= 0 {
			err.blame = g.members[h.size]
		} else if errors.Is(err, ErrMismatch) {
			err.blame = nil
		}
		g.heardBreak = &breakNotice{*h, bytes.Clone(body)}
		g.shutDown(err)
	}
	return nil
}

// A breakNotice is a frameBroken that this rank has received.
type breakNotice struct {
	head head
	text []byte
}

// repeatBreak is for a rank about to close a broken group. A member that is
// waiting for it might otherwise see it go before the cause arrives from elsewhere.
func (g *Group) repeatBreak() {
	if g.heardBreak == nil {
		return
	}
	for rank, p := range g.members {
		if rank != g.rank && (p.link == nil || p.link.isUp()) {
			g.tell(rank, frameBroken, g.heardBreak.head, g.heardBreak.text)
		}
	}
}

// watch makes sure that this rank will hear when a member, or with AnySource
// any member, is gone. The segment says so only of neighbors leaving the
// world, and a peer that was never dialled shows no end-of-file.
func (g *Group) watch(rank int) {
	e := g.engine
	if g.err != nil || rank == NoRank || rank == g.rank || g == e.world && e.network == nil || g.watched[rank] {
		return
	}
	if g.watched == nil {
		g.watched = map[int]bool{}
	}
	g.watched[rank] = true
	switch {
	case rank == AnySource:
		for member := range g.members {
			g.watch(member)
		}
	case g == e.world:
		e.connect(g.members[rank])
	default:
		g.tell(rank, frameAsk, head{}, nil)
	}
}

func (e *Engine) onAsk(p *peer, h *head) {
	g := e.group(h.group)
	if g == nil {
		if h.group != e.world.id { // leaving the world is announced when all is sent
			e.notify(p, &head{envelope: envelope{kind: frameClosed, group: h.group}}, nil)
		}
		return
	}
	if !g.sentBy(h, p) {
		return
	}
	if g.subscribers == nil {
		g.subscribers = map[int]bool{}
	}
	g.subscribers[int(h.source)] = true
	if seq := h.call.Seq; seq > 0 && seq <= g.call.Seq {
		answer := Call{Seq: seq}
		if past := g.pastCall(seq); past != nil {
			answer = *past
		}
		g.tell(int(h.source), frameAnswer, head{call: answer}, nil)
	}
}

// memberClosed notes that a member has closed g, after making call last.
func (g *Group) memberClosed(rank int, last *Call) {
	g.compare(rank, last)
	if g.closedBy[rank] {
		return
	}
	if g.closedBy == nil {
		g.closedBy = map[int]bool{}
	}
	g.closedBy[rank] = true
	if g.members[rank].fate == present {
		g.absent++
	}
	g.engine.failWhere([]*Group{g}, g.members[rank:rank+1], func(r *request) error {
		if r.group != g || r.state == receiving { // a detached send outlives its group
			return nil
		}
		return r.goneError()
	})
}

// compare breaks g if a member's call differs from this rank's of the same number.
func (g *Group) compare(rank int, theirs *Call) {
	if mine := g.pastCall(theirs.Seq); theirs.Kind != 0 && mine != nil && *mine != *theirs && g.err == nil {
		g.failure = g.disagreement(rank, *theirs)
		g.breakOff(g.failure)
	}
}

// disagreement shows a member's call beside this rank's. It needs no lock
// during this rank's own collective.
func (g *Group) disagreement(rank int, theirs Call) error {
	mine := g.pastCall(theirs.Seq)
	if mine == nil || *mine == theirs {
		mine = g.call
	}
	other := fmt.Sprintf("called %s", theirs)
	if theirs.Seq != mine.Seq {
		other = fmt.Sprintf("did not take part, and called %s as collective %d", theirs, theirs.Seq)
	}
	return g.sideBySide(mine.Seq, fmt.Sprintf("called %s", mine), rank, other)
}

// LengthMismatch is the error of an uneven collective in which a member sent
// another number of bytes than this rank expected.
func (g *Group) LengthMismatch(rank, sent, expected int) error {
	return g.sideBySide(g.call.Seq,
		fmt.Sprintf("called %s, expecting %s from rank %d", g.call, g.call.amount(expected), rank),
		rank, fmt.Sprintf("called %s, sending %s", g.call, g.call.amount(sent)))
}

func (g *Group) sideBySide(seq uint64, mine string, rank int, theirs string) error {
	lines := [2]string{fmt.Sprintf("rank %d %s", g.rank, mine), fmt.Sprintf("rank %d %s", rank, theirs)}
	if rank < g.rank {
		lines[0], lines[1] = lines[1], lines[0]
	}
	return faultf(ErrMismatch, "ranks disagree at collective %d of %s:\n  %s\n  %s", seq, g.name, lines[0], lines[1])
}
