package hostmem

import (
	"math/bits"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/shm"
)

// Bells are what a rank's goroutines sleep on.
type Bells struct {
	Nap      shm.Doorbell // for a call that waits
	Progress shm.Doorbell // for the goroutine that makes progress when no call does
}

// Bells returns this rank's own.
func (h *Host) Bells() *Bells { return &h.Self.summary.bells }

// Ring wakes whichever goroutine of the neighbor has declared sleep. If none
// has, it costs no system call.
func (n *Neighbor) Ring() {
	// A ticket's lowest bit says whether its bell is armed.
	if bells := &n.summary.bells; (bells.Nap.Ticket()|bells.Progress.Ticket())&1 != 0 {
		bells.ring()
	}
}

func (b *Bells) ring() {
	b.Nap.Ring()
	b.Progress.Ring()
}

// Rouse wakes the neighbor's progress goroutine even if the rank is waiting for nothing.
// That passes on whatever concerns a sleeping call.
func (n *Neighbor) Rouse() { n.summary.bells.Progress.Wake() }

// A RankSet is the ranks to wake on some event. A sleeper arms its bell, adds
// itself and looks again; the other side makes the event and then calls Wake.
type RankSet struct {
	occupied atomic.Uint32
	_        [LineSize - 4]byte
	words    [job.MaxRanksPerHost / 64]atomic.Uint64
}

// Add adds h's own rank.
func (s *RankSet) Add(h *Host) {
	s.words[h.Self.Rank/64].Or(1 << (h.Self.Rank % 64))
	s.occupied.Store(1)
}

// Wake empties the set and wakes those that were in it.
func (s *RankSet) Wake(h *Host) {
	if s.occupied.Load() != 0 {
		s.wakeAll(h.Neighbors)
	}
}

func (s *RankSet) wakeAll(neighbors []*Neighbor) {
	s.occupied.Store(0)
	for i := range (len(neighbors) + 63) / 64 {
		for word := s.words[i].Swap(0); word != 0; word &= word - 1 {
			if rank := i*64 + bits.TrailingZeros64(word); rank < len(neighbors) {
				neighbors[rank].Ring()
			}
		}
	}
}

// A Flag is a shared word that only grows, a value to wait for, and the set
// that the word's writer wakes. The zero Flag is never raised.
type Flag struct {
	Word     *atomic.Uint64
	Target   uint64
	Sleepers *RankSet
}

// Raised reports whether the word has reached its target.
func (f *Flag) Raised() bool { return f.Word != nil && f.Word.Load() >= f.Target }
