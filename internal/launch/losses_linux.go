package launch

import (
	"fmt"
	"slices"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/launch/report"
	"github.com/shmcomm/shmcomm/internal/launch/wire"
)

// losses are the deaths that a job has gone on from, under Config.KeepGoing.
type losses struct {
	ranks []int
	code  int // the first one's exit code
}

// canSpare reports whether the job may go on without rank. The others would not
// notice a death in the middle of start-up, and would wait for it.
func (j *launcher) canSpare(rank int) bool {
	r := &j.ledger.Ranks[rank]
	return j.config.KeepGoing && j.stage == running && j.unready == 0 && rank != 0 && (r.Started || !r.Joined)
}

// spareRank goes on without a rank that has died.
func (j *launcher) spareRank(rank int, exit report.Exit) {
	j.spare(rank, exit)
	j.printer.Say(report.Verdict{Text: j.ledger.Fate(rank) + "; the job goes on"}.String())
}

// spareHost goes on without a host that is lost, and reports whether it could.
func (j *launcher) spareHost(h *host, why error) bool {
	needed := func(r wire.Rank) bool { return !j.canSpare(r.Number) }
	if slices.ContainsFunc(h.part.Ranks, needed) {
		return false
	}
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
	}
	j.printer.Say(report.Verdict{Text: text}.String())
	return true
}

func (j *launcher) spare(rank int, exit report.Exit) {
	if len(j.losses.ranks) == 0 {
		j.losses.code = exit.Code
	}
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
