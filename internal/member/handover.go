package member

import (
	"slices"
	"time"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/link"
)

// A rank that leaves may be the only one that would see another die. So it first sends Leaving
// on each link, and stays until the rank there is in touch with others, and answers Relieved, or
// is leaving too. That takes nothing of the other rank's program, but a stopped rank is given up.

// isLeaving reports whether p has said so.
func (j *job) isLeaving(p *engine.Peer) bool { return j.records[p] != nil && j.records[p].leaving }

// sayLeavingLocked leaves a link that is not yet up until it is.
func (j *job) sayLeavingLocked(p *engine.Peer) {
	if p.Link != nil && p.Link.Up() {
		j.post(p, frame.Leaving, frame.Head{})
	}
}

func (j *job) onLeavingLocked(p *engine.Peer) {
	j.recordOf(p).leaving = true
	j.unrelieved = append(j.unrelieved, p)
	j.keepInTouchLocked()
	j.BroadcastLocked()
}

// relieveLocked lets the ranks that are leaving go, if this one can do without them.
func (j *job) relieveLocked() {
	if !j.isWatchedLocked(&j.successor) || !j.isWatchedLocked(&j.predecessor) {
		return
	}
	for _, p := range j.unrelieved {
		j.post(p, frame.Relieved, frame.Head{Size: int64(j.successor.places)})
	}
	j.unrelieved = nil
}

// onRelievedLocked also notes the ranks that p has passed over. One of them may have answered,
// and then died before p was in touch with it, so that only this rank's link will show that.
func (j *job) onRelievedLocked(p *engine.Peer, h *frame.Head) {
	j.recordOf(p).relieved = true
	members := j.world.Members
	for places := 1; places < min(int(h.Size), len(members)); places++ {
		if q := members[(p.Identity.Rank+places)%len(members)]; q.Link != nil && q.Link.Open() {
			j.recordOf(q).passedOver = true
		}
	}
	j.BroadcastLocked()
}

// HungUpLocked is for a caller that a handover may have been waiting for.
func (j *job) HungUpLocked(*link.Link) { j.BroadcastLocked() }

// awaitHandoverLocked waits until no death can go unreported for want of this rank.
func (j *job) awaitHandoverLocked(limit time.Duration) {
	needsThisRank := func(p *engine.Peer) bool {
		return p.Link != nil && p.Link.Open() && !j.isLeaving(p) && (!j.recordOf(p).relieved || j.recordOf(p).passedOver)
	}
	searching := func(s *side) bool { return s.bereft && j.at(s) != nil }
	j.awaitLocked(limit, func() bool {
		return j.aborted != nil || len(j.relays) == 0 && !searching(&j.successor) && !searching(&j.predecessor) &&
			!slices.ContainsFunc(j.world.Members, needsThisRank)
	})
}
