package member

import (
	"slices"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/link"
)

// A death shows only to ranks with a link to the dead one, and to its neighbors. To anyone who dials
// it later, it looks like leaving. These rules make sure that it is reported even so:
//
//   - The world is a ring, in which each rank keeps in touch with the nearest on either side that
//     is staying, and with a witness on another host. See handover.go for replacing one that leaves.
//   - Word of who has left goes round the ring, both ways.
//   - If a rank's successor dies, the ranks after it may have died with all who could see that.
//     So until it finds a living one, it takes any that refuses it, and has not left, for dead.
//   - The living one may be about to leave. So a rank that has lost either side to a death
//     does not leave until it is in touch again.

// A ring is a rank's place among the others.
type ring struct {
	successor, predecessor side
	witnesses              int     // ranks passed over in looking for one
	left                   rankSet // nil while there are none
}

// A side is the search for the nearest rank in one direction.
type side struct {
	step    int          // 1 or -1
	places  int          // to the rank that it has got to; the world's size once there is none
	reached bool         // that rank is in touch, and is told of all who have left
	last    *engine.Peer // the latest that was
	bereft  bool         // that one has died
}

func newRing() ring {
	return ring{successor: side{step: 1, places: 1}, predecessor: side{step: -1, places: 1}}
}

func (r *ring) sides() [2]*side { return [...]*side{&r.successor, &r.predecessor} }

func (r *ring) hasLeft(p *engine.Peer) bool { return r.left != nil && r.left.has(p.Identity.Rank) }

// at returns the rank that s has got to, or nil.
func (j *job) at(s *side) *engine.Peer {
	if size := j.world.Size(); s.places < size {
		return j.world.Members[j.world.after(size+s.step*s.places)]
	}
	return nil
}

// passGoneLocked moves a side past the ranks that have gone. It returns those that it has made Dead.
func (j *job) passGoneLocked(s *side) (dead []*engine.Peer) {
	for p := j.at(s); p != nil && p.Fate != link.Present; p = j.at(s) {
		s.bereft = s.bereft || s.reached && p.Fate == link.Dead
		s.places, s.reached = s.places+1, false
		switch {
		case s != &j.successor:
		case s.bereft && j.recordOf(p).outlived:
			s.bereft = false // p watched the ranks after it
		case p.Fate != link.Refusing || j.hasLeft(p):
		case s.bereft:
			p.Fate, dead = link.Dead, append(dead, p)
		case s.last != nil && s.last.Fate == link.Present: // it is leaving, but may yet find p dead
			j.recordOf(s.last).beyond = append(j.recordOf(s.last).beyond, p)
		default:
			j.noteLeftLocked(p)
		}
	}
	return dead
}

// keepInTouchLocked follows any change in a link or a fate.
func (j *job) keepInTouchLocked() {
	if j.stage == announced {
		return
	}
	for _, s := range j.sides() {
		j.reachLocked(s)
	}
	if j.stage < flushing {
		if j.findWitnessLocked(); j.isWatchedLocked(&j.successor) {
			j.endUnwitnessed()
		}
		j.relieveLocked()
	}
}

func (j *job) reachLocked(s *side) {
	for p := j.at(s); p != nil && (j.stage < flushing || s.bereft); p = j.at(s) {
		if p.Link != nil && !p.Link.Up() {
			if j.hasLeft(p) && !p.Link.Open() { // which saves dialling it to find out
				j.peerGoneLocked(p, link.Refusing, "")
			} else if s == &j.successor || s.places > 1 { // the first predecessor dials this rank
				p.Link.Connect()
			}
			return
		}
		if !s.reached {
			s.reached, s.last, s.bereft = true, p, false
			j.tellLeftLocked(p, 0, j.left)
		}
		if !j.isLeaving(p) {
			return
		}
		s.places, s.reached = s.places+1, false
		j.passGoneLocked(s) // which finds none dead, since s is not bereft
	}
}

// findWitnessLocked starts a host's length further on, which gives each rank of the next host one to witness.
func (j *job) findWitnessLocked() {
	for ; j.witnesses < j.world.Size(); j.witnesses++ {
		if p := j.witness(); p.Fate == link.Present && p.Link != nil && !j.isLeaving(p) {
			p.Link.Connect()
			return
		}
	}
}

// isWatchedLocked reports whether the witness and a side are in touch, or there is nobody to be.
func (j *job) isWatchedLocked(s *side) bool {
	return (s.reached || j.at(s) == nil) && (j.witnesses == j.world.Size() || j.witness().Link.Up())
}

func (j *job) witness() *engine.Peer {
	return j.world.Members[j.world.after(len(j.Neighbors)+j.witnesses)]
}

// sawLeaveLocked is for a rank that has said goodbye, or turned this one away. It may be called again.
func (j *job) sawLeaveLocked(p *engine.Peer) {
	record := j.recordOf(p)
	record.outlived = j.successor.bereft
	j.noteLeftLocked(p)
	for _, q := range record.beyond {
		if q.Fate == link.Refusing {
			j.noteLeftLocked(q)
		}
	}
	record.beyond = nil
}

// noteLeftLocked passes on that p has left.
func (j *job) noteLeftLocked(p *engine.Peer) {
	if rank := p.Identity.Rank; !j.isGuest(p) {
		j.addLeftLocked(rank/8, rankSet{1 << (rank % 8)})
	}
}

// addLeftLocked takes the part of a set that begins at a byte, and passes on any news in it.
func (j *job) addLeftLocked(offset int, part rankSet) {
	if !j.spansHosts() { // the segment has every fate
		return
	}
	if j.left == nil {
		j.left = make(rankSet, rankSetLen(j.world.Size()))
	}
	known := j.left[offset:][:len(part)]
	before := slices.Clone(known)
	known.addAll(part)
	for _, s := range j.sides() {
		if s.reached && !slices.Equal(known, before) {
			j.tellLeftLocked(j.at(s), offset, known)
		}
	}
}

// maxLeftPart is the most bytes of a set in one frame, which must fit in any lane.
const maxLeftPart = 256

func (j *job) tellLeftLocked(p *engine.Peer, offset int, set rankSet) {
	for part := range slices.Chunk(set, maxLeftPart) {
		if j.stage < announced && slices.Max(part) != 0 {
			j.world.tellLocked(p.Identity.Rank, frame.Left, frame.Head{Size: int64(offset)}, part)
		}
		offset += len(part)
	}
}

func (j *job) onLeftLocked(p *engine.Peer, h *frame.Head, body []byte) error {
	if j.isGuest(p) || h.Size < 0 || h.Size > int64(rankSetLen(j.world.Size())-len(body)) {
		return frame.ErrBad
	}
	j.addLeftLocked(int(h.Size), body)
	return nil
}
