// Package report turns what the launcher knows of a job into words: why it
// failed, what it waits for, where its time went, and its timeline.
package report

import (
	"fmt"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/job/control"
)

// Exit is how a process ended.
type Exit struct {
	Code     int    // 128+n after signal n
	Signal   string // the name of that signal
	HostLost bool   // nothing more is known of it
}

// Rank is what is known of one rank.
type Rank struct {
	Joined, Started, Left bool
	Gone                  bool // it has exited, or its host is lost
	Totals                *control.Totals
	Hindrance             *control.Failure // a call that another rank made fail

	host     string
	excused  bool
	troubled bool // it is in the Ledger's list
	exit     *Exit
	failure  *control.Failure // what the rank itself reported
	fault    *Verdict         // what the launcher holds against it
}

// A Ledger records a job's ranks, and the order in which they went wrong.
type Ledger struct {
	Ranks    []Rank
	troubled []int
	killed   int // the first rank to die of SIGKILL
}

// NewLedger takes each rank's host, or "" where naming it would add nothing.
func NewLedger(hosts []string) *Ledger {
	l := &Ledger{Ranks: make([]Rank, len(hosts)), killed: fault.Nobody}
	for rank, host := range hosts {
		l.Ranks[rank].host = host
	}
	return l
}

// Hear records what a rank says of itself.
func (l *Ledger) Hear(rank int, m *control.Message) {
	switch r := &l.Ranks[rank]; m.Kind {
	case control.Joining:
		r.Joined, r.Started, r.Left = true, false, false
	case control.Started:
		r.Started = true
	case control.Left:
		r.Left = true
	case control.Failed:
		l.Fail(rank, m.Failure)
	case control.Hindered:
		r.Hindrance = m.Failure
	case control.Stats:
		r.Totals = m.Totals
	}
}

// Exit records the end of a rank's process.
func (l *Ledger) Exit(rank int, exit Exit) {
	if exit.Code != 0 {
		l.trouble(rank)
	}
	if exit.Signal == "SIGKILL" && l.killed == fault.Nobody {
		l.killed = rank
	}
	l.Ranks[rank].exit = &exit
}

// Excuse records a death that does not fail the job.
func (l *Ledger) Excuse(rank int, exit Exit) { l.Ranks[rank].exit, l.Ranks[rank].excused = &exit, true }

// Exited says how a rank ended, as text to follow its name. Precondition: it has.
func (l *Ledger) Exited(rank int) string { return l.Ranks[rank].exit.String() }

// Fate names a rank and says what went wrong with it.
func (l *Ledger) Fate(rank int) string {
	text, _ := l.Ranks[rank].cause()
	return l.name(rank) + " " + text
}

// Fail records a rank's own report. Only its first counts.
func (l *Ledger) Fail(rank int, failure *control.Failure) {
	if r := &l.Ranks[rank]; r.failure == nil && failure != nil {
		l.trouble(rank)
		r.failure = new(*failure)
		if agreed := failure.Agreed; agreed != nil && agreed.Owner == rank {
			r.failure.Cause = agreed.Cause
		}
	}
}

// Fault records what the launcher holds against a rank, as text to follow its name.
func (l *Ledger) Fault(rank int, text string, code int) {
	if r := &l.Ranks[rank]; r.fault == nil {
		l.trouble(rank)
		r.fault = &Verdict{Code: code, Text: text}
	}
}

// Troubled reports whether the job has failed.
func (l *Ledger) Troubled() bool { return len(l.troubled) > 0 }

// trouble puts rank in the order of those that went wrong, unless it is there.
func (l *Ledger) trouble(rank int) {
	if r := &l.Ranks[rank]; !r.troubled {
		r.troubled = true
		l.troubled = append(l.troubled, rank)
	}
}

func (r *Rank) wentWrong() bool {
	return r.failure != nil || r.fault != nil || r.exit != nil && r.exit.Code != 0
}

func (l *Ledger) name(rank int) string { return rankName(rank, l.Ranks[rank].host) }

func rankName(rank int, host string) string {
	if host == "" {
		return fmt.Sprintf("rank %d", rank)
	}
	return fmt.Sprintf("rank %d on %s", rank, host)
}

func (e *Exit) String() string {
	if e.HostLost {
		return "was lost with its host"
	}
	if e.Signal != "" {
		return "was killed by " + e.Signal
	}
	return fmt.Sprintf("exited with code %d", e.Code)
}
