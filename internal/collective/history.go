package collective

import (
	"math/bits"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/link"
)

// Ranks that disagree may choose algorithms in which no data, and so no
// signature, ever passes between them. So a collective that stalls asks the
// member that it waits for, once in each wait. That member compares when it has got to the
// same number, and if the digests differ it answers with the calls that led up
// to it. The asker then finds the first that differs, and breaks the group.

// historyLength is how many past calls a rank can still be asked about.
const historyLength = 64

const firstHistoryLength = 4

// history is a group's collectives.
type history struct {
	// calls is a ring. It starts short, since many groups are made for a call or two.
	calls []frame.Signature
	seq   uint64 // of the latest
	// waiting counts the waits of collectives, which return any disagreement that is found meanwhile.
	waiting int
	// questions holds those about calls that this rank has yet to make, by the call's
	// number and then by member. A member has one for each Task or pending collective that has stalled.
	questions map[uint64]map[int]frame.Signature
}

func (h *history) latest() *frame.Signature { return h.place(h.seq) }

func (h *history) place(seq uint64) *frame.Signature { return &h.calls[seq&uint64(len(h.calls)-1)] }

// at returns the call of that number, or nil if it is yet to come or was too long ago. Call 0 is all zeros.
func (h *history) at(seq uint64) *frame.Signature {
	if s := h.place(seq); s.Seq == seq {
		return s
	}
	return nil
}

// add appends a call, and returns its signature.
func (h *history) add(call *frame.Call) *frame.Signature {
	if h.seq == firstHistoryLength-1 {
		h.calls = append(h.calls, make([]frame.Signature, historyLength-firstHistoryLength)...)
	}
	digest := chain(h.latest().Digest, call)
	h.seq++
	s := h.latest()
	s.Set(h.seq, digest, call)
	return s
}

// chain returns the digest of a history with one more call.
func chain(before uint64, call *frame.Call) uint64 {
	// Multiplying by an odd number is one to one. So calls that differ in one word
	// have different digests, and histories that have parted stay apart.
	own := bits.RotateLeft64(call[0]*0x9e3779b97f4a7c15, 17) + bits.RotateLeft64(call[1]*0xbf58476d1ce4e5b9, 43) + call[2]*0x94d049bb133111eb
	return bits.RotateLeft64(before*0xd6e8feb86659fd93, 29) ^ own
}

func (g *Group) LatestLocked() frame.Signature { return *g.history.latest() }

// A disagreement is two ranks' calls that show that their histories differ.
type disagreement struct {
	Group        string
	Rank, Other  int
	Mine, Theirs frame.Signature // Theirs is zero if the other rank no longer recalls it
	// First is whether these are the first calls that differ. If not, that is no later than Mine.
	First bool
}

// judgeLocked compares a member's call with this rank's of the same number. It
// reports false if they agree or there is none to compare with.
func (g *Group) judgeLocked(member int, theirs frame.Signature) (disagreement, bool) {
	mine := g.history.at(theirs.Seq)
	if mine == nil || mine.Digest == theirs.Digest {
		return disagreement{}, false
	}
	before := g.history.at(theirs.Seq - 1)
	first := before != nil && chain(before.Digest, &theirs.Call) == theirs.Digest
	return disagreement{g.Name(), g.Rank(), member, *mine, theirs, first}, true
}

// CompareLocked breaks g if a member's call shows that their histories differ. Until a call
// has returned that error, the world's Close would.
func (g *Group) CompareLocked(member int, theirs frame.Signature) {
	d, differ := g.judgeLocked(member, theirs)
	if !differ || g.BrokenLocked() || g.Err != nil && !g.Closed.Load() {
		return
	}
	err := d.explain()
	for x := range g.runningLocked {
		x.failure = err
	}
	g.engine.Unreported.Add(g.Group, err)
	g.BreakLocked(err)
}

func (g *Group) tellLocked(member int, kind frame.Kind, call *frame.Signature, flag bool) {
	h := frame.Of(kind)
	h.Call, h.Flag = *call, frame.FlagIf(flag)
	g.TellLocked(member, &h, nil, link.Now)
}

// askLocked also watches the member. Unless always is set, agreement needs no answer.
func (g *Group) askLocked(member int, about *frame.Signature, always bool) {
	if g.Err == nil {
		g.tellLocked(member, frame.Ask, about, always)
	}
}

func (g *Group) onAskLocked(h *frame.Head, _ []byte) error {
	if !g.BrokenLocked() {
		g.answerLocked(int(h.Source), h.Call, h.Flag != 0)
	}
	g.SubscribeLocked(int(h.Source))
	return nil
}

// answerLocked deals with a member's question about a call, now or when this rank gets to it.
func (g *Group) answerLocked(member int, theirs frame.Signature, always bool) {
	h := &g.history
	switch mine := h.at(theirs.Seq); {
	case theirs.Seq > h.seq:
		if h.questions == nil {
			h.questions = map[uint64]map[int]frame.Signature{}
		}
		if h.questions[theirs.Seq] == nil {
			h.questions[theirs.Seq] = map[int]frame.Signature{}
		}
		h.questions[theirs.Seq][member] = theirs
	case mine == nil && g.Err != nil: // it may have dropped a Task's sends; the member will hear why
	case mine == nil:
		g.tellLocked(member, frame.Answer, &frame.Signature{Seq: theirs.Seq}, true)
	case mine.Digest != theirs.Digest || always:
		for seq := h.seq - min(h.seq, historyLength) + 1; seq < theirs.Seq; seq++ {
			g.tellLocked(member, frame.History, h.at(seq), false)
		}
		g.tellLocked(member, frame.Answer, mine, false)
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

// onAnswerLocked takes History and Answer. A difference that comes when no call is waiting is
// left for a later call or for closing to find again, unless a rank that needs the data does first.
func (g *Group) onAnswerLocked(h *frame.Head, _ []byte) error {
	member, theirs, forgotten := int(h.Source), h.Call, h.Flag != 0
	if g.Err != nil {
		return nil
	}
	needed := g.history.waiting > 0
	for range g.PostedLocked {
		needed = true
		break
	}
	if needed && !forgotten {
		g.CompareLocked(member, theirs)
	}
	if h.Kind == frame.History {
		return nil
	}
	// Either history may have forgotten a Task's call. A member that far on has started
	// all its sends for it, and they came before the answer.
	if forgotten {
		g.engine.SettleLocked() // their chunks may not have been copied yet
		theirs = frame.Signature{}
	}
	for r, call := range g.PostedLocked {
		if r.Peer() == member && call.Seq == h.Call.Seq && call != g.history.at(call.Seq) && (forgotten || call.Digest != theirs.Digest) {
			r.FailLocked(&engine.StrayError{Member: member, Theirs: theirs})
			break
		}
	}
	for x := range g.runningLocked {
		if x.question.member == member && x.question.seq == h.Call.Seq {
			x.question.answered, x.question.forgotten = true, forgotten
			g.engine.BroadcastLocked()
		}
	}
	return nil
}
