package launch

import (
	"fmt"
	"strings"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/job/pmi"
)

// absences lists ranks whose end was no failure of the job. It becomes one if
// another rank needs one of them in order to start.
type absences struct {
	anyJoined      bool
	neverJoined    []int
	outsideBarrier []int
}

// noteAbsence takes a rank whose end is in the ledger.
func (j *launcher) noteAbsence(rank int) {
	if !j.ledger.Ranks[rank].Joined {
		j.absences.neverJoined = append(j.absences.neverJoined, rank)
	}
	if j.pmi.Phase(rank) != pmi.InBarrier {
		j.absences.outsideBarrier = append(j.absences.outsideBarrier, rank)
	}
}

func (j *launcher) checkAbsences() {
	blame := func(rank int) {
		j.ledger.Fault(rank, j.ledger.Exited(rank)+" without joining the job, and other ranks wait for it", 1)
	}
	if a := &j.absences; a.anyJoined && len(a.neverJoined) > 0 {
		blame(a.neverJoined[0])
	} else if j.pmi.Waiting() > 0 && len(a.outsideBarrier) > 0 {
		blame(a.outsideBarrier[0])
	}
}

// stranded reports whether some rank has gone, and all the others wait for it in
// start-up. They have nothing to save, and would not notice a signal.
func (j *launcher) stranded() bool {
	for rank, r := range j.ledger.Ranks {
		starting := r.Joined && !r.Started || j.pmi.Phase(rank) == pmi.InBarrier
		if !r.Gone && !starting {
			return false
		}
	}
	return j.running < len(j.ledger.Ranks)
}

// maxNamedHosts keeps a list of hosts to one line.
const maxNamedHosts = 8

// sayWhoIsAwaited names the hosts or the ranks that hold start-up back, if any do.
func (j *launcher) sayWhoIsAwaited() {
	var hosts []string
	for _, h := range j.hosts {
		if !h.ready {
			hosts = append(hosts, h.Name)
		}
	}
	if more := len(hosts) - maxNamedHosts; more > 1 {
		hosts = append(hosts[:maxNamedHosts], fmt.Sprintf("and %d more", more))
	}
	var ranks []int
	for rank, r := range j.ledger.Ranks {
		if !r.Joined {
			ranks = append(ranks, rank)
		}
	}
	switch {
	case j.stage != running:
	case len(hosts) > 0:
		j.printer.Say(fmt.Sprintf("shmrun: start-up has waited %v for an answer from %s\n", job.SlowStart, strings.Join(hosts, ", ")))
	case len(ranks) > 0 && j.absences.anyJoined:
		j.printer.Say(fmt.Sprintf("shmrun: start-up has waited %v for %s to call comm.Main or comm.Init\n", job.SlowStart, job.RankPhrase(ranks)))
	}
}
