package engine

import (
	"math/bits"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/hostmem"
)

// To the engine a collective is only a signature. Package hostmem defines
// these, since they also lie in the segment.
type (
	Call      = hostmem.Call
	Signature = hostmem.Signature
)

// A Narrator puts collectives into words. Its methods may run under the
// engine's lock, on any goroutine.
type Narrator interface {
	Name(Call) string     // as in "Allreduce"
	Describe(Call) string // as in "Allreduce(8 × float64, Sum)"
	Explain(Disagreement) error
}

// A Disagreement is two ranks' calls that show that their histories differ.
type Disagreement struct {
	Group        string
	Rank, Other  int
	Mine, Theirs Signature // Theirs is zero if the other rank no longer recalls it
	// First is whether these are the first calls that differ. If not, that is no later than Mine.
	First bool
}

// Ranks that disagree may choose algorithms in which no data, and so no
// signature, ever passes between them. So a collective that stalls asks the
// member that it waits for, once. That member compares when it has got to the
// same number, and if the digests differ it answers with the calls that led up
// to it. The asker then finds the first that differs, and breaks the group.

// historyLength is how many past calls a rank can still be asked about.
const historyLength = 64

const firstHistoryLength = 4

// history is a group's collectives.
type history struct {
	// calls is a ring. It starts short, since many groups are made for a call or two.
	calls []Signature
	seq   uint64      // of the latest
	last  *Collective // that made the latest
	// waiting counts the waits of collectives, which return any disagreement that is found meanwhile.
	waiting int
	// ended is seq once the latest has ended. It is stored without the lock.
	ended atomic.Uint64
	// questions holds those about calls that this rank has yet to make, by the call's
	// number and then by member. A member has one for each task that has stalled.
	questions map[uint64]map[int]Signature
}

// running returns the collective in flight, or nil.
func (h *history) running() *Collective {
	if h.ended.Load() == h.seq {
		return nil
	}
	return h.last
}

func (h *history) latest() *Signature { return h.place(h.seq) }

func (h *history) place(seq uint64) *Signature { return &h.calls[seq&uint64(len(h.calls)-1)] }

// at returns the call of that number, or nil if it is yet to come or was too
// long ago. Call 0 is all zeros.
func (h *history) at(seq uint64) *Signature {
	if s := h.place(seq); s.Seq == seq {
		return s
	}
	return nil
}

// grow is for a history that is about to fill its first ring.
func (h *history) grow() {
	h.calls = append(h.calls, make([]Signature, historyLength-firstHistoryLength)...)
}

// add appends a call, and returns its signature.
func (h *history) add(call *Call) *Signature {
	digest := chain(h.latest().Digest, call)
	h.seq++
	s := h.latest()
	s.Set(h.seq, digest, call)
	return s
}

// chain returns the digest of a history with one more call.
func chain(before uint64, call *Call) uint64 {
	// Multiplying by an odd number is one to one. So calls that differ in one word
	// have different digests, and histories that have parted stay apart.
	own := bits.RotateLeft64(call[0]*0x9e3779b97f4a7c15, 17) + bits.RotateLeft64(call[1]*0xbf58476d1ce4e5b9, 43) + call[2]*0x94d049bb133111eb
	return bits.RotateLeft64(before*0xd6e8feb86659fd93, 29) ^ own
}

// judgeLocked compares a member's call with this rank's of the same number. It
// reports false if they agree or there is none to compare with.
func (g *Group) judgeLocked(member int, theirs Signature) (Disagreement, bool) {
	mine := g.history.at(theirs.Seq)
	if mine == nil || mine.Digest == theirs.Digest {
		return Disagreement{}, false
	}
	before := g.history.at(theirs.Seq - 1)
	first := before != nil && chain(before.Digest, &theirs.Call) == theirs.Digest
	return Disagreement{g.name, g.rank, member, *mine, theirs, first}, true
}

// compareLocked breaks g if a member's call shows that their histories differ.
func (g *Group) compareLocked(member int, theirs Signature) {
	if d, differ := g.judgeLocked(member, theirs); differ {
		g.disagreeLocked(d)
	}
}

// compareForCallLocked is compareLocked for an answer. One that comes when no call is waiting
// is left for a later call or for closing to find again, unless a rank that needs the data does first.
func (g *Group) compareForCallLocked(member int, theirs Signature) {
	if g.history.waiting > 0 || !g.queues[collectiveTraffic].receives.list.empty() {
		g.compareLocked(member, theirs)
	}
}

func (g *Group) disagreeLocked(d Disagreement) {
	if g.cause != nil || g.brokenAfterClose || g.err != nil && !g.closed.Load() {
		return
	}
	err := g.engine.config.Narrator.Explain(d)
	if c := g.history.running(); c != nil {
		c.failure = err
	}
	g.engine.unreported.add(g, err)
	g.breakOffLocked(err)
}

// answerLocked deals with a member's question about a call, now or when this
// rank gets to it. Unless always is set, agreement needs no answer.
func (g *Group) answerLocked(member int, theirs Signature, always bool) {
	h := &g.history
	mine := h.at(theirs.Seq)
	switch {
	case theirs.Seq > h.seq:
		askers := h.questions[theirs.Seq]
		put(&askers, member, theirs)
		put(&h.questions, theirs.Seq, askers)
	case mine == nil && g.err != nil: // it may have dropped a task's sends; the member will hear why
	case mine == nil:
		g.tellLocked(member, frameAnswer, head{call: Signature{Seq: theirs.Seq}, flag: 1}, nil)
	case mine.Digest != theirs.Digest || always:
		for seq := h.seq - min(h.seq, historyLength) + 1; seq < theirs.Seq; seq++ {
			g.tellLocked(member, frameHistory, head{call: *h.at(seq)}, nil)
		}
		g.tellLocked(member, frameAnswer, head{call: *mine}, nil)
	}
}

// answerQuestionsLocked deals with the questions about the call that has just begun.
func (g *Group) answerQuestionsLocked() {
	h := &g.history
	for member, theirs := range h.questions[h.seq] {
		g.answerLocked(member, theirs, false)
	}
	delete(h.questions, h.seq)
}

func (g *Group) onAnswerLocked(member int, h *head) {
	if h.flag == 0 {
		g.compareForCallLocked(member, h.call)
	}
	g.answerTaskLocked(member, h)
	if c := g.history.running(); c != nil && c.question.member == member && c.question.seq == h.call.Seq {
		c.question.answered, c.question.forgotten = true, h.flag != 0
		g.engine.alertCollectivesLocked()
	}
}
