// Package member knows who is in a job and in each communicator, and who has gone. It
// tells the other ranks, fails the calls that cannot finish, and leaves the job. It is
// the engine's Supervisor, and uses the engine's lock.
package member

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/link"
)

// Hooks may be nil. Each runs at most once.
type Hooks struct {
	OnAbort func(err error, own bool) // under the lock; own if this rank aborted
	OnBlame func(rank int)            // without the lock, when a call first fails because of that world rank
	OnClose func(aborted bool)        // without the lock, when the world has closed
}

// A job is what one rank knows of its own and of those that it has met.
type job struct {
	*engine.Engine
	hooks   Hooks
	adopt   func(*Group) Calls
	world   *Group
	records map[*engine.Peer]*record
	guests  map[*engine.Peer]int // ranks of other jobs, and how many groups keep each
	blaming sync.Once

	ring
	unrelieved []*engine.Peer // they are leaving, and wait for this rank's answer
	relays     map[uint64]*relay
	// unwitnessed ends once the witness and the successor are in touch, or there is no use in waiting.
	unwitnessed    context.Context
	endUnwitnessed context.CancelFunc

	aborted     error
	abortNotice []byte
	agreed      atomic.Pointer[agreedFailure] // not under the lock, which a rank that has panicked may hold

	hasShrunk bool // a Shrink has succeeded, so the program knows what becomes of revoked groups

	stage    stage
	closing  sync.Once
	closeErr error
}

// A record is what is known of a peer beyond its fate. Most never need one.
type record struct {
	farewell    string          // how it went, if its fate does not say
	lastCall    frame.Signature // on the world, once it has left
	deathSpread bool            // this rank has passed on its death
	outlived    bool            // it left after this rank's successor had died
	beyond      []*engine.Peer  // ranks just after it that refused this one while it was leaving
	leaving     bool            // it has sent frame.Leaving
	relieved    bool            // it has answered this rank's
	passedOver  bool            // another that has answered found it gone, or leaving
	expendable  int             // its going is no loss while this is above 0
}

// Start starts an engine, and returns its world. Adopt is called, under the lock, with every new group.
func Start(config engine.Config, hooks Hooks, adopt func(*Group) Calls) (*Group, error) {
	j := &job{ring: newRing(), hooks: hooks, adopt: adopt, records: map[*engine.Peer]*record{}, guests: map[*engine.Peer]int{}, relays: map[uint64]*relay{}}
	j.unwitnessed, j.endUnwitnessed = context.WithCancel(context.Background())
	e, peers, err := engine.New(config, j)
	if err != nil {
		return nil, err
	}
	defer e.Unlock()
	j.Engine = e
	j.world = j.addGroupLocked(config.Job, "world", peers)
	j.keepInTouchLocked()
	return j.world, nil
}

func (j *job) recordOf(p *engine.Peer) *record {
	if j.records[p] == nil {
		j.records[p] = new(record)
	}
	return j.records[p]
}

// peers lists the ranks of this job, and then the guests.
func (j *job) peers() []*engine.Peer {
	return slices.AppendSeq(slices.Clip(j.world.Members), maps.Keys(j.guests))
}

// groups lists those that are open.
func (j *job) groups() (groups []*Group) {
	for _, g := range j.GroupsLocked() {
		groups = append(groups, Of(g))
	}
	return groups
}

func (j *job) isGuest(p *engine.Peer) bool { return p.Identity.Job != j.Config.Job }

// spansHosts reports whether the job has more than one.
func (j *job) spansHosts() bool { return len(j.Neighbors) < len(j.Config.Host) }

// post sends a frame that is about no group.
func (j *job) post(p *engine.Peer, kind frame.Kind, h frame.Head) {
	h.Kind = kind
	j.PostLocked(p, &h, nil, link.Now)
}

func (j *job) AttendLocked() bool {
	news := j.Host.HasNews()
	if news {
		j.readNewsLocked()
	}
	j.partLocked()
	return news
}

func (j *job) HandleLocked(p *engine.Peer, h *frame.Head, body []byte) error {
	g := j.world // the engine forgets it some time after it has closed
	if h.Group != g.ID() {
		g = Of(j.FindLocked(h.Group))
	}
	switch h.Kind {
	case frame.Notice:
		return j.onNoticeLocked(g, p, h, body)
	case frame.Noted:
		j.onNotedLocked(p, h)
	case frame.Ping:
		j.post(p, frame.Pong, frame.Head{})
	case frame.Pong:
		if j.BroadcastLocked(); h.Flag != 0 {
			j.peerGoneLocked(p, link.Left, "")
		}
		j.pingLocked(p)
	case frame.Leaving:
		j.onLeavingLocked(p)
	case frame.Relieved:
		j.onRelievedLocked(p, h)
	case frame.Left:
		return j.onLeftLocked(p, h, body)
	case frame.Bye:
		j.onByeLocked(p, h)
	case frame.Closed:
		if g != nil && !g.Closed.Load() && g.rankOf(p) != engine.NoRank {
			g.memberClosedLocked(g.rankOf(p), h.Call)
		}
	case frame.Watch, frame.Ask, frame.Access, frame.Shrink:
		switch {
		case g == nil:
			j.post(p, frame.Closed, frame.Head{Envelope: frame.Envelope{Group: h.Group}})
		case !g.SentBy(h, p) || h.Kind == frame.Access && g.Err == nil:
			return frame.ErrBad
		case h.Kind == frame.Shrink:
			return g.onShrinkLocked(h, body)
		default:
			g.SubscribeLocked(int(h.Source))
		}
	}
	return nil
}

func (j *job) RefusingLocked(refuser *engine.Group, p *engine.Peer, h *frame.Head) bool {
	if j.aborted != nil { // the sender will hear of that
		return false
	}
	if g := Of(refuser); g != nil && g.SentBy(h, p) {
		if h.Traffic == frame.Collective {
			g.calls.CompareLocked(int(h.Source), h.Call)
		}
		if h.Kind != frame.Eager {
			g.tellCauseLocked(int(h.Source))
		}
	}
	return true
}

func (j *job) OverwrittenLocked(err error) {
	j.abortLocked(j.Config.Rank, fmt.Errorf("something has overwritten the shared segment: %w", err))
}

// Abort fails every call on every rank of the job.
func (g *Group) Abort(cause error) {
	j := g.job
	j.Lock()
	defer j.Unlock()
	if cause == nil {
		cause = errors.New("it gave no cause")
	}
	j.PollLocked() // an earlier abort is the one that stands
	j.abortLocked(j.Config.Rank, cause)
}

func (j *job) abortLocked(by int, cause error) {
	own := by == j.Config.Rank
	if j.aborted != nil || uint(by) >= uint(j.world.Size()) {
		return
	}
	if j.stage == announced && !own {
		return // this rank has left, which may be the very reason for the abort
	}
	culprit := j.world.Members[by].Culprit()
	if own {
		culprit = fault.Blamed(cause)
	}
	j.aborted = fault.New(fault.ErrAborted, "rank %d aborted the job: %v", by, cause).Also(cause).Blaming(culprit)
	if j.endUnwitnessed(); j.hooks.OnAbort != nil {
		j.hooks.OnAbort(j.aborted, own)
	}
	if j.StoppedLocked() {
		return
	}

	text := causeText(cause)
	if j.Host.Abort(by, text); j.spansHosts() {
		j.abortNotice = noticeHead{kind: abortNotice, subject: int32(by)}.with(text)
		for rank := range j.world.nearby {
			j.tellOfAbortLocked(rank)
		}
		j.world.spreadLocked(j.abortNotice, engine.NoRank)
	}
	for _, g := range j.groups() {
		if g.Err == nil {
			g.shutDownLocked(j.aborted)
		}
	}
	for _, p := range j.peers() {
		j.AbandonLocked(p, false) // nothing will receive them now, so Close must not wait
	}
	j.BroadcastLocked() // Shrink waits on a group that was broken before
}

// tellOfAbortLocked makes sure that a peer with a link to this rank knows of an
// abort before it sees this rank go. Neighbors read of it in the segment.
func (j *job) tellOfAbortLocked(rank int) {
	if j.abortNotice != nil && j.world.LinkTo(rank) != nil {
		j.world.tellLocked(rank, frame.Notice, frame.Head{}, j.abortNotice)
	}
}

// ActivityLocked returns a number that changes when anything passes between this rank and another.
func (g *Group) ActivityLocked() (activity uint64) {
	for _, p := range g.job.peers() {
		activity += p.ActivityLocked()
	}
	return activity
}
