package launch

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/job/control"
	"github.com/shmcomm/shmcomm/internal/launch/process"
	"github.com/shmcomm/shmcomm/internal/launch/report"
	"github.com/shmcomm/shmcomm/internal/launch/wire"
)

// A job passes through the stages in order. Each ends early when there is
// nothing left to wait for, and a job that succeeds goes straight to finishing.
type stage int

const (
	running   stage = iota
	failing         // the cause may still be on its way, and ranks may end by themselves
	flushing        // the verdict is fixed; ranks send their traces and write their profiles
	stopping        // ranks have been asked to stop
	finishing       // agents kill what remains and send the last output
)

// The length of each stage. For a failing job that records nothing, they add up to less than a second.
const (
	causeWait  = 400 * time.Millisecond // for the rank at fault to report or exit
	deathGrace = 40 * time.Millisecond  // for the others to notice, once it has
	flushWait  = 3 * time.Second        // a busy host's ranks take turns at it
	// A rank in start-up cannot answer, and the job has recorded next to nothing.
	flushWaitInStartUp = 300 * time.Millisecond
	killDelay          = 200 * time.Millisecond
	// After a SIGKILL, often for lack of memory, the rest of the job goes as fast.
	killDelayAfterKill = 20 * time.Millisecond
	// After an interrupt, the output's reader gets this long to take the rest.
	printWait = time.Second
	// What a successful job left running gets this long to finish.
	orphanLinger = 200 * time.Millisecond
	// A failed job gives up on hosts that stay silent for this long while finishing.
	finishWait = 2 * time.Second
)

type ending struct {
	stage     stage
	stageOver <-chan time.Time
	settled   bool // while failing: the rank at fault has no more to say
	verdict   report.Verdict

	unflushed  map[int]bool
	stopSignal unix.Signal
	stopFor    time.Duration
	interruption

	broke bool // a rank or a host failed the job after it had started
	final bool // something has happened that starting again would not mend
}

// enter begins a stage that lasts at most limit.
func (j *launcher) enter(s stage, limit time.Duration) {
	j.stage = s
	j.stageOver = time.After(limit)
}

// review moves the job on after anything has happened.
func (j *launcher) review() {
	if j.query.deadline != nil && len(j.query.awaited) == 0 {
		j.finishQuery()
	}
	if j.stage == running {
		j.checkAbsences()
		if j.ledger.Troubled() {
			j.enter(failing, causeWait)
		}
	}
	if j.stage == failing && !j.settled && j.ledger.Settled() {
		j.settled = true
		j.enter(failing, deathGrace)
	}
	switch {
	case j.stage == finishing && j.verdict.Code != 0:
		j.enter(finishing, finishWait)
	case j.stage == running && j.running == 0:
		j.stage = finishing
		j.broadcast(wire.Message{Kind: wire.Finish, Linger: orphanLinger})
	case j.stage != finishing && j.running == 0, j.stage == flushing && len(j.unflushed) == 0:
		j.nextStage()
	case j.stage == stopping && j.inGrace && j.stranded():
		j.finish()
	}
}

func (j *launcher) nextStage() {
	switch j.stage {
	case failing:
		j.endForFailure()
	case flushing:
		j.noteUnflushed()
		j.signalRanks(j.stopSignal)
		j.signalRanks(unix.SIGCONT) // a stopped rank acts on no other signal
		j.enter(stopping, j.stopFor)
		j.review()
	case stopping:
		j.noteStragglers()
		j.finish()
	case finishing:
		j.cutOffAll()
	}
}

// noteUnflushed adds to the verdict the ranks that are about to be stopped with their records unsent.
func (j *launcher) noteUnflushed() {
	if ranks := j.unflushedStarted(); len(ranks) > 0 {
		note := job.RankPhrase(ranks) + " did not answer in time, so traces, statistics and profiles may be incomplete"
		j.verdict.Text = strings.TrimPrefix(j.verdict.Text+"\n"+note, "\n")
	}
}

func (j *launcher) unflushedStarted() []int {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(j.unflushed)), func(rank int) bool { return !j.ledger.Ranks[rank].Started })
}

// finish has the agents kill whatever still runs.
func (j *launcher) finish() {
	j.broadcast(wire.Message{Kind: wire.Finish})
	j.enter(finishing, finishWait)
}

func (j *launcher) endForFailure() {
	verdict, delay := j.ledger.Verdict(), killDelay
	j.broke = true
	if verdict.Code == process.SignalCode(unix.SIGKILL) {
		delay = killDelayAfterKill
	}
	j.end(verdict, unix.SIGTERM, delay)
}

// end fixes the verdict, unless an earlier one stands, and sets about stopping
// the ranks. Nothing that they do from here on counts as a failure.
func (j *launcher) end(verdict report.Verdict, sig unix.Signal, killAfter time.Duration) {
	j.verdict = cmp.Or(j.verdict, verdict)
	if j.stage > failing {
		return
	}
	j.query = query{}
	if j.unready > 0 { // no rank has been started
		j.stage = finishing
		j.cutOffAll()
		return
	}
	if c := j.config; c.Stats || c.Trace != "" || c.CPUProfile != "" || c.MemProfile != "" {
		j.unflushed = j.askAll(control.Flush)
	}
	j.stopSignal, j.stopFor = sig, killAfter
	if len(j.unflushedStarted()) == len(j.unflushed) {
		j.enter(flushing, flushWait)
	} else {
		j.enter(flushing, flushWaitInStartUp)
	}
	j.review()
}

// onHostFailed ends the job. The host's failure is the verdict, unless a rank has
// already been found at fault.
func (j *launcher) onHostFailed(h *host, verdict report.Verdict) {
	if j.settled {
		verdict = j.ledger.Verdict()
	}
	j.verdict = cmp.Or(j.verdict, verdict)
	j.broke = j.broke || j.unready == 0 && j.stage <= failing
	for _, r := range h.part.Ranks {
		j.writeOff(r.Number)
	}
	j.end(verdict, unix.SIGTERM, killDelay)
}

// restarts reports whether another attempt is to follow this one.
func (j *launcher) restarts() bool { return j.broke && !j.final && j.attempt < j.config.Restarts }

// conclude writes the last output and the reports, and returns the exit code.
func (j *launcher) conclude() int {
	text := j.verdict.String() + j.losses.String()
	j.verdict.Code = cmp.Or(j.losses.code, j.verdict.Code)
	fileLost := func(why string) {
		text += report.Verdict{Text: why}.String()
		j.verdict.Code = cmp.Or(j.verdict.Code, 1)
	}
	if j.trace != nil {
		if err := j.trace.Close(); err != nil {
			fileLost("the trace is incomplete: " + err.Error())
		}
	}
	if len(j.lostProfiles) > 0 {
		slices.Sort(j.lostProfiles)
		fileLost(job.RankPhrase(slices.Compact(j.lostProfiles)) + " could not write a profile")
	}
	if j.config.Stats && j.unready == 0 {
		text += report.Verdict{Text: j.ledger.Stats()}.String()
	}
	if j.restarts() && j.pipe.wasRead() {
		j.final = true
		text += "shmrun: the job is not started again, since it has read from a pipe, which cannot be rewound; use a file, or -stdin none\n"
	}
	if j.restarts() {
		text += j.restartNotice()
	} else if j.broke && !j.final && j.attempt > 0 {
		text += fmt.Sprintf("shmrun: the job has failed %d times, and has no restart left\n", j.attempt+1)
	}
	j.awaitPrinter(text)
	select {
	case err := <-j.printer.Failed():
		j.final = true
		if j.verdict.Code == 0 {
			j.verdict = outputVerdict(err)
			j.awaitPrinter(j.verdict.String())
		}
	default:
	}
	return j.verdict.Code
}

// awaitPrinter waits as long as the output's reader takes, unless interrupted.
func (j *launcher) awaitPrinter(last string) {
	printed := j.printer.Close(last, j.restarts())
	for {
		var giveUp <-chan time.Time
		if j.interrupted {
			giveUp = time.After(printWait)
		}
		select {
		case <-printed:
			return
		case <-giveUp:
			return
		case caught := <-j.signals:
			if caught == unix.SIGTSTP {
				_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
			}
			if time.Now().Before(j.echoUntil) {
				continue
			}
			if sig := caught.(unix.Signal); j.endsBetweenAttempts(sig) {
				j.verdict.Code, j.final = cmp.Or(j.verdict.Code, process.SignalCode(sig)), true
				return
			}
		}
	}
}

// outputVerdict is silent about a closed pipe, as any filter is.
func outputVerdict(err error) report.Verdict {
	if errors.Is(err, unix.EPIPE) {
		return report.Verdict{Code: process.SignalCode(unix.SIGPIPE)}
	}
	return report.Verdict{Code: 1, Text: fmt.Sprint("cannot write the job's output: ", err)}
}
