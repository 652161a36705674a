package stuck

import (
	"slices"

	"github.com/shmcomm/shmcomm/internal/job/control"
)

// Deadlocked reports whether some ranks are still, and wait only for each other. States
// has those that are known; gone says which ranks can send nothing more.
//
// It starts from all the still ranks, and strikes out any with a call that a rank not among them could end.
func Deadlocked(size int, states map[int]*control.Message, gone func(rank int) bool) bool {
	stuck, free := map[int]bool{}, 0
	for rank := range size {
		switch s := states[rank]; {
		case gone(rank):
		case s != nil && s.Still && len(s.Waits) > 0:
			stuck[rank] = true
		default:
			free++
		}
	}
	absent := absences{}
	mayEnd := func(w control.Wait) bool {
		needed := absent.at(w, states)
		switch {
		case w.Guests:
			return true
		case len(needed) > 0:
			return !slices.ContainsFunc(needed, func(rank int) bool { return stuck[rank] })
		case w.Peer >= 0:
			return !stuck[w.Peer]
		}
		return free > 0
	}
	for before := -1; before != free; {
		before = free
		for rank := range stuck {
			if slices.ContainsFunc(states[rank].Waits, mayEnd) {
				delete(stuck, rank)
				free++
			}
		}
	}
	return len(stuck) > 0
}

// absences keeps the ranks that have not arrived at each collective, which all who wait there share.
type absences map[sharedCall][]int

type sharedCall struct {
	comm, number uint64
	first        int // the parts of one Split may share an id
}

// collectiveOf reports false for a wait in any other call.
func collectiveOf(w control.Wait) (sharedCall, bool) {
	if w.Collective == 0 || len(w.Members) == 0 {
		return sharedCall{}, false
	}
	return sharedCall{w.CommID, w.Collective, w.Members[0]}, true
}

// at counts a member whose state is not known as absent.
func (a absences) at(w control.Wait, states map[int]*control.Message) []int {
	key, ok := collectiveOf(w)
	if absent, known := a[key]; known || !ok {
		return absent
	}
	var absent []int
	for _, member := range w.Members {
		if s := states[member]; s == nil || s.Entered[w.CommID] < w.Collective {
			absent = append(absent, member)
		}
	}
	slices.Sort(absent)
	a[key] = absent
	return absent
}

// Notice is the heading of a table that nobody has asked for.
func Notice() string {
	return "ranks have waited for each other for " + After.String() + ", with nothing moving; the job is left running"
}
