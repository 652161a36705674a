package hostmem

import "github.com/shmcomm/shmcomm/internal/frame"

// A Fate is what has become of a rank. It changes once, after the rank's last frame.
type Fate uint32

const (
	Present Fate = iota
	Left
	Dead
)

// Fate reads the neighbor's fate.
func (n *Neighbor) Fate() Fate { return Fate(n.host.block.fates[n.Rank].Load()) }

// LastCall is the neighbor's last collective on the world. It must have left.
func (n *Neighbor) LastCall() frame.Signature { return n.summary.lastCall }

// HasNews reports whether a fate may have changed, or the job been aborted, since TakeNews.
func (h *Host) HasNews() bool { return h.block.news.Load() != h.newsSeen.Load() }

// TakeNews is for a caller that is about to read the fates and the abort.
func (h *Host) TakeNews() { h.newsSeen.Store(h.block.news.Load()) }

// Leave tells the host that this rank has left.
func (h *Host) Leave(lastCall frame.Signature) {
	h.Self.summary.lastCall = lastCall
	h.block.fates[h.Self.Rank].Store(uint32(Left))
	h.Self.countGone()
	h.announce((*Neighbor).Ring)
}

// Ended tells the host that a neighbor can do nothing more. Unless it had left,
// it is dead. A leaving is told again if retell is set, since the neighbor may
// have died between recording it and telling it.
func (n *Neighbor) Ended(retell bool) {
	n.countGone()
	if n.host.block.fates[n.Rank].CompareAndSwap(uint32(Present), uint32(Dead)) {
		n.host.announce((*Neighbor).Rouse)
	} else if retell {
		n.host.announce((*Neighbor).Ring)
	}
}

// Abort tells the host that a rank of the world has aborted the job, unless
// another abort stands. A rank may call it once.
func (h *Host) Abort(by int, cause []byte) {
	note := &h.Self.block.abort
	note.by, note.length = int32(by), int32(copy(note.text[:], cause))
	if h.block.abortedBy.CompareAndSwap(0, uint32(h.Self.Rank+1)) {
		h.announce((*Neighbor).Rouse)
	}
}

// Aborted returns the abort that stands, if one does.
func (h *Host) Aborted() (by int, cause []byte, ok bool) {
	teller := int(h.block.abortedBy.Load()) - 1
	if uint(teller) >= uint(len(h.Neighbors)) {
		return 0, nil, false
	}
	note := &h.Neighbors[teller].block.abort
	return int(note.by), note.text[:min(uint32(note.length), MaxCause)], true
}

func (h *Host) announce(wake func(*Neighbor)) {
	h.block.news.Add(1)
	for _, n := range h.Neighbors {
		wake(n)
	}
}
