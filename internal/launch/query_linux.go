package launch

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/job/control"
	"github.com/shmcomm/shmcomm/internal/job/pmi"
	"github.com/shmcomm/shmcomm/internal/job/stuck"
	"github.com/shmcomm/shmcomm/internal/launch/report"
)

const (
	// answerWait is how long the ranks get to say what they wait in.
	answerWait = time.Second
	// timeoutCode is the exit code of timeout(1).
	timeoutCode = 124
)

// A query is a round of asking the ranks what they wait in.
type query struct {
	deadline <-chan time.Time // nil unless one is under way
	awaited  map[int]bool
	answers  map[int]*control.Message
	thenEnd  bool
	unasked  bool // nobody wants the table unless it shows a deadlock
}

// startQuery asks the ranks, unless that is under way. With thenEnd, the job has
// timed out.
func (j *launcher) startQuery(thenEnd bool) {
	if j.stage != running {
		return
	}
	if j.query.deadline == nil {
		j.query = j.newQuery()
	}
	j.query.thenEnd, j.query.unasked = j.query.thenEnd || thenEnd, false
	j.review()
}

func (j *launcher) newQuery() query {
	return query{deadline: time.After(answerWait), awaited: j.askAll(control.Query), answers: map[int]*control.Message{}}
}

// stillness is what ranks have said, unasked, of standing still.
type stillness struct {
	states map[int]*control.Message // of those that do
	due    <-chan time.Time         // nil unless they have changed since the last check, or -stuck is running out
	told   bool                     // the user has had the table

	// With -stuck, reported has the answers that the table showed, until a rank that stood still in them moves.
	reported map[int]*control.Message
}

// note takes nil for a rank that has gone.
func (s *stillness) note(rank int, state *control.Message) {
	delete(s.states, rank)
	if state != nil && state.Still {
		if s.states == nil {
			s.states = map[int]*control.Message{}
		}
		s.states[rank] = state
	} else if was := s.reported[rank]; was != nil && was.Still {
		s.due, s.told, s.reported = nil, false, nil // the next deadlock gets its own report, and all of -stuck
	}
	if s.due == nil && !s.told && len(s.states) > 0 {
		s.due = time.After(answerWait) // the others' news is about to come
	}
}

// checkStillness asks the ranks for the table if they seem deadlocked. Their answers decide.
func (j *launcher) checkStillness() {
	s := &j.stillness
	switch s.due = nil; {
	case j.stage != running:
	case s.reported == nil && (s.told || !j.ledger.Deadlocked(s.states)):
	case j.query.deadline != nil:
		s.due = time.After(answerWait)
	default:
		j.query = j.newQuery()
		j.query.unasked = true
		j.review()
	}
}

func (q *query) record(rank int, answer *control.Message) {
	if q.awaited[rank] {
		delete(q.awaited, rank)
		q.answers[rank] = answer
	}
}

func (j *launcher) finishQuery() {
	q := j.query
	j.query = query{}
	table := j.ledger.Waits(q.answers, func(rank int) bool { return j.pmi.Phase(rank) == pmi.InBarrier })
	if j.stillness.due == nil && len(j.stillness.states) > 0 {
		j.stillness.due = time.After(stuck.After) // a rank that was busy may get stuck with no news
	}
	if q.unasked {
		j.judgeStillness(q.answers, table)
		return
	}
	if !q.thenEnd {
		j.printer.Say(report.Verdict{Text: "what the ranks are doing\n" + table}.String())
		return
	}
	verdict := j.timeoutVerdict()
	verdict.Text += "\n" + table
	for _, h := range j.hosts {
		if !h.ready {
			verdict.Text += fmt.Sprintf("host %s has not answered\n", h.Name)
		}
	}
	j.end(verdict, unix.SIGTERM, killDelay)
}

func (s *series) timeoutVerdict() report.Verdict {
	return report.Verdict{Code: timeoutCode, Text: fmt.Sprint("the job timed out after ", s.config.Timeout)}
}

// judgeStillness reports a deadlock, or ends the job for one that has lasted since its report.
func (j *launcher) judgeStillness(answers map[int]*control.Message, table string) {
	switch s, limit := &j.stillness, j.config.Stuck; {
	case !j.ledger.Deadlocked(answers):
		s.told, s.reported = false, nil
	case s.reported != nil:
		j.broke = true
		text := fmt.Sprintf("the job is stuck: nothing has moved in the %v since that was reported (-stuck)\n%s", limit, table)
		j.end(report.Verdict{Code: 1, Text: text}, unix.SIGTERM, killDelay)
	default:
		text := stuck.Notice()
		if s.told = true; limit > 0 {
			s.reported, s.due = answers, time.After(limit)
			text += fmt.Sprintf(" for %v more", limit)
		}
		j.printer.Say(report.Verdict{Text: text + "\n" + table}.String())
	}
}
