package launch

import (
	"cmp"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/launch/process"
	"github.com/shmcomm/shmcomm/internal/launch/report"
	"github.com/shmcomm/shmcomm/internal/launch/wire"
)

// An interruption is a job's end by SIGINT, SIGTERM or SIGHUP. The ranks get the
// signal too, and Config.Grace in which to save their work.
type interruption struct {
	interrupted bool      // the launcher itself has had such a signal
	echoUntil   time.Time // one that comes before this only repeats the last
	inGrace     bool      // it or an agent had one while the job was running
	mishapNoted bool
}

// onInterrupt passes the first signal on. Each further one skips a stage.
func (j *launcher) onInterrupt(sig unix.Signal) {
	if time.Now().Before(j.echoUntil) {
		return
	}
	j.echoUntil = time.Now().Add(wire.SignalEcho)
	// A scheduler may signal the agents and the launcher alike, which is one request.
	echo := j.inGrace && !j.interrupted
	j.interrupted, j.final = true, true
	switch {
	case echo:
	case j.stage == running:
		sig = wire.MeantBy(sig, j.signals, j.onSignal)
		j.beginGrace(interruptVerdict(sig), sig)
	default:
		j.verdict = cmp.Or(j.verdict, j.ledger.Verdict(), interruptVerdict(sig))
		j.stopFor = 0 // one that comes while ranks flush skips the grace too
		j.nextStage()
	}
}

// onHostInterrupt acts on a signal to an agent as on a first one to the launcher.
func (j *launcher) onHostInterrupt(h *host, sig unix.Signal) {
	j.final = true
	if j.stage == running {
		verdict := interruptVerdict(sig)
		verdict.Text += " on host " + h.Name
		j.beginGrace(verdict, sig)
	}
}

func (j *launcher) beginGrace(verdict report.Verdict, sig unix.Signal) {
	j.inGrace = true
	j.end(verdict, sig, j.config.Grace)
}

func interruptVerdict(sig unix.Signal) report.Verdict {
	return report.Verdict{Code: process.SignalCode(sig), Text: "the job was ended by " + unix.SignalName(sig)}
}

// stoppedAsAsked reports whether an exit is only the answer to the signal. A program
// that has saved its work says "unfinished" with SIGTERM's code, whichever signal it got.
func (j *launcher) stoppedAsAsked(exit report.Exit) bool {
	return exit.Code == process.SignalCode(j.stopSignal) || exit == report.Exit{Code: process.SignalCode(unix.SIGTERM)}
}

// noteInGrace adds the first mishap to the verdict, since it may mean that the
// work was not saved.
func (j *launcher) noteInGrace(mishap string) {
	if j.inGrace && j.stage != finishing && !j.mishapNoted {
		j.mishapNoted = true
		j.verdict.Text += "\nthen " + mishap
	}
}

// noteStragglers adds to the verdict the ranks that are about to be killed.
func (j *launcher) noteStragglers() {
	if !j.inGrace || j.running == 0 {
		return
	}
	var ranks []int
	for rank, r := range j.ledger.Ranks {
		if !r.Gone {
			ranks = append(ranks, rank)
		}
	}
	j.verdict.Text += fmt.Sprintf("\n%s had not ended, and got SIGKILL (-grace is %v)", job.RankPhrase(ranks), j.config.Grace)
}
