package launch

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/job/control"
	"github.com/shmcomm/shmcomm/internal/job/pmi"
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
}

// startQuery asks the ranks, unless that is under way. With thenEnd, the job has
// timed out.
func (j *launcher) startQuery(thenEnd bool) {
	if j.stage != running {
		return
	}
	if j.query.deadline == nil {
		j.query = query{deadline: time.After(answerWait), awaited: j.askAll(control.Query), answers: map[int]*control.Message{}}
	}
	j.query.thenEnd = j.query.thenEnd || thenEnd
	j.review()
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
	if !q.thenEnd {
		j.printer.Say(report.Verdict{Text: "what the ranks are doing\n" + table}.String())
		return
	}
	text := fmt.Sprintf("the job timed out after %v\n%s", j.config.Timeout, table)
	for _, h := range j.hosts {
		if !h.ready {
			text += fmt.Sprintf("host %s has not answered\n", h.Name)
		}
	}
	j.end(report.Verdict{Code: timeoutCode, Text: text}, unix.SIGTERM, killDelay)
}
