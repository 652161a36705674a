package launch

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/launch/report"
)

// losses are the deaths that a job has gone on from, under Config.KeepGoing.
type losses struct {
	ranks []int
	code  int // the first one's exit code
	// startDue is when, after the loss of a host, some rank must have finished start-up.
	startDue <-chan time.Time
}

// keepsGoing reports whether the job is at a point where it may outlive a rank.
func (j *launcher) keepsGoing() bool {
	return j.config.KeepGoing && j.stage == running && j.unready == 0
}

// canSpare reports whether the job may go on without a rank that has exited. The
// others would not notice a death in the middle of start-up, and would wait for it.
func (j *launcher) canSpare(rank int) bool {
	r := &j.ledger.Ranks[rank]
	return j.keepsGoing() && rank != 0 && (r.Started || !r.Joined)
}

// spareRank goes on without a rank that has died.
func (j *launcher) spareRank(rank int, exit report.Exit) {
	j.spare(rank, exit)
	j.printer.Say(report.Verdict{Text: j.ledger.Fate(rank) + "; the job goes on"}.String())
}

// spareHost goes on without a host that is lost, and reports whether it could.
// The news that its ranks had started may be lost with it, so checkLostStart judges that later.
func (j *launcher) spareHost(h *host, why error) bool {
	if !j.keepsGoing() || h == j.hostOf[0] {
		return false
	}
	j.losses.code = cmp.Or(j.losses.code, 1) // even if its ranks have exited, since their last output may be lost
	var lost []int
	for _, r := range h.part.Ranks {
		if !j.ledger.Ranks[r.Number].Gone {
			lost = append(lost, r.Number)
			j.spare(r.Number, report.Exit{Code: 1, HostLost: true})
		}
	}
	text := why.Error()
	if len(lost) > 0 {
		text += "\nthe job goes on without " + job.RankPhrase(lost)
		if j.absences.anyJoined {
			j.losses.startDue = time.After(job.SlowStart)
		}
	}
	j.printer.Say(report.Verdict{Text: text}.String())
	return true
}

// checkLostStart fails a job that lost a host too early to get through start-up.
// If one rank has got through, the others do too, or fail by themselves.
func (j *launcher) checkLostStart() {
	if j.stage == running && !slices.ContainsFunc(j.ledger.Ranks, func(r report.Rank) bool { return r.Started }) {
		rank := j.losses.ranks[0]
		j.ledger.Fault(rank, j.ledger.Exited(rank)+" while the job was starting", 1)
		j.review()
	}
}

func (j *launcher) spare(rank int, exit report.Exit) {
	j.losses.code = cmp.Or(j.losses.code, exit.Code)
	j.losses.ranks = append(j.losses.ranks, rank)
	j.ledger.Excuse(rank, exit)
	j.writeOff(rank)
	j.noteAbsence(rank)
}

// String is the line for the end of the job, if it has lost any rank.
func (l losses) String() string {
	if len(l.ranks) == 0 {
		return ""
	}
	return fmt.Sprintf("shmrun: the job lost %s on the way\n", job.RankPhrase(slices.Sorted(slices.Values(l.ranks))))
}
