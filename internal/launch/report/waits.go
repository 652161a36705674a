package report

import (
	"github.com/shmcomm/shmcomm/internal/job/control"
	"github.com/shmcomm/shmcomm/internal/job/stuck"
)

// Waits explains a job that may be stuck, from the ranks' answers to a Query.
// starting reports whether a rank waits for the others at start-up.
func (l *Ledger) Waits(answers map[int]*control.Message, starting func(rank int) bool) string {
	return stuck.Table(len(l.Ranks), answers, func(rank int) string { return l.Ranks[rank].idleState(answers[rank] != nil, starting(rank)) })
}

// Deadlocked reports whether, by these states, some ranks wait only for each other.
func (l *Ledger) Deadlocked(states map[int]*control.Message) bool {
	return stuck.Deadlocked(len(l.Ranks), states, func(rank int) bool { return l.Ranks[rank].Left || l.Ranks[rank].Gone })
}

// idleState says why a rank shows no call.
func (r *Rank) idleState(answered, starting bool) string {
	switch {
	case r.exit != nil:
		return r.exit.String()
	case r.Left:
		return "has left the job"
	case starting:
		return "waits for the others to join"
	case !r.Joined:
		return "has not joined"
	case answered:
		return stuck.NotInACall
	}
	return "does not answer"
}
