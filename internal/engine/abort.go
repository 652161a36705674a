package engine

import (
	"errors"

	"github.com/shmcomm/shmcomm/internal/fault"
)

// Abort fails every call on every rank of the job.
func (g *Group) Abort(cause error) {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if cause == nil {
		cause = errors.New("it gave no cause")
	}
	e.pollLocked() // an earlier abort is the one that stands
	e.abortLocked(e.config.Rank, cause)
}

func (e *Engine) abortLocked(by int, cause error) {
	own := by == e.config.Rank
	if e.news.aborted != nil || uint(by) >= uint(len(e.world.members)) {
		return
	}
	if e.closing.announced && !own {
		return // this rank has left, which may be the very reason for the abort
	}
	culprit := e.world.members[by].culprit()
	if own {
		culprit = fault.Blamed(cause)
	}
	err := fault.New(fault.ErrAborted, "rank %d aborted the job: %v", by, cause).Also(cause).Blaming(culprit)
	e.news.aborted = err
	if e.config.OnAbort != nil {
		e.config.OnAbort(err, own)
	}
	if e.closing.left {
		return
	}

	text := causeText(cause)
	e.host.Abort(by, text)
	if e.spansHosts() {
		e.news.abortNotice = noticeHead{kind: abortNotice, subject: int32(by)}.with(text)
		for _, p := range e.world.members {
			if p.remote != nil && p.remote.hasStream() {
				e.tellOfAbortLocked(p)
			}
		}
		e.world.spreadLocked(e.news.abortNotice, NoRank)
	}
	for _, g := range e.groups.all() {
		if g.err == nil {
			g.shutDownLocked(err)
		}
	}
	e.settleLocked()
	for _, p := range e.peers {
		for _, r := range p.sends {
			if r.orphan { // nothing will receive it now, so Close must not wait for it
				e.failLocked(r, err)
			}
		}
	}
}

// tellOfAbortLocked makes sure that a peer with a link to this rank knows of an
// abort before it sees this rank go. Other jobs are not told: they only see it go.
func (e *Engine) tellOfAbortLocked(p *peer) {
	if rank := e.worldRank(p); rank != fault.Nobody && e.news.abortNotice != nil {
		e.world.tellLocked(rank, frameNotice, head{}, e.news.abortNotice)
	}
}
