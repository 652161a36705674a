package launch

import (
	"context"
	"crypto/rand"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/job/pmi"
	"github.com/shmcomm/shmcomm/internal/launch/output"
	"github.com/shmcomm/shmcomm/internal/launch/report"
	"github.com/shmcomm/shmcomm/internal/launch/wire"
)

// A launcher runs one attempt at a job. Its fields belong to the goroutine that
// runs its loop, which must never block except to wait for the next event.
type launcher struct {
	*series
	attempt int
	hosts   []*host
	hostOf  []*host // by rank
	ledger  *report.Ledger
	pmi     *pmi.Server
	printer *output.Printer
	trace   *report.Trace // nil unless asked for

	inputWindow chan struct{}
	forwarding  sync.WaitGroup // the reader of standard input
	cutOffAll   context.CancelFunc
	slowStart   <-chan time.Time // when to say whom start-up waits for
	terminalDue <-chan time.Time // when to call guardTerminal

	unready, present int   // hosts that have not yet answered, and not yet gone
	running          int   // ranks whose exit has not been seen
	lostProfiles     []int // a rank for each profile that could not be written
	absences         absences
	losses           losses
	query            query
	stillness        stillness
	ending
}

func newLauncher(s *series, attempt int) (j *launcher, err error) {
	c := s.config
	j = &launcher{series: s, attempt: attempt, inputWindow: make(chan struct{}, wire.Window)}
	if j.hosts, j.hostOf, err = plan(c, s.placement, attempt); err != nil {
		return nil, err
	}
	names, indexes := make([]string, len(j.hostOf)), make([]int, len(j.hostOf))
	for rank, h := range j.hostOf {
		indexes[rank] = h.index
		if len(j.hosts) > 1 || h.remote() {
			names[rank] = h.Name
		}
	}
	if c.Trace != "" {
		j.trace, err = report.CreateTrace(c.Trace, names)
		if err != nil {
			return nil, err
		}
	}
	j.ledger = report.NewLedger(names)
	j.printer = output.New(os.Stdout, os.Stderr, c.TagOutput, s.copies)
	j.pmi = pmi.NewServer("shmrun_"+rand.Text(), indexes, func(rank int, line string) {
		j.hostOf[rank].send(wire.Message{Kind: wire.PMI, Rank: rank, Data: []byte(line)})
	})
	j.pmi.Programs = c.programOf(len(j.hostOf))
	j.unready, j.present, j.running = len(j.hosts), len(j.hosts), len(j.hostOf)
	return j, nil
}

// loop returns once every host has gone.
func (j *launcher) loop() {
	var ctx context.Context
	ctx, j.cutOffAll = context.WithCancel(context.Background())
	defer j.cutOffAll()
	events, connecting := make(chan event, wire.Window), make(chan struct{}, maxConnecting)
	for _, h := range j.hosts {
		go func() { events <- event{host: h, gone: true, err: h.run(ctx, connecting, events)} }()
	}
	j.slowStart = time.After(job.SlowStart)
	for j.present > 0 {
		select {
		case e := <-events:
			j.onEvent(e)
		case sig := <-j.signals:
			j.onSignal(sig.(unix.Signal))
		case err := <-j.printer.Failed():
			j.final = true
			if j.stage != failing { // a rank's failure came first, and is about to end the job
				j.end(outputVerdict(err), unix.SIGTERM, killDelay)
			}
		case <-j.slowStart:
			j.sayWhoIsAwaited()
		case <-j.terminalDue:
			j.guardTerminal()
		case <-j.losses.startDue:
			j.checkLostStart()
		case <-j.timeout:
			j.final = true
			j.startQuery(true)
		case <-j.stillness.due:
			j.checkStillness()
		case <-j.query.deadline:
			j.finishQuery()
		case <-j.stageOver:
			j.nextStage()
		}
	}
}

func (j *launcher) onSignal(sig unix.Signal) {
	if j.forwards(sig) {
		j.broadcast(wire.Message{Kind: wire.Forward, Number: int(sig)})
		return
	}
	switch sig {
	case unix.SIGINT, unix.SIGTERM, unix.SIGHUP:
		j.onInterrupt(sig)
	case unix.SIGQUIT, unix.SIGUSR1:
		j.startQuery(false)
	case unix.SIGTSTP:
		j.suspend()
	case unix.SIGCONT:
		if !j.guardTerminal() {
			j.signalRanks(sig)
		}
	}
}

// forwards reports whether sig is only the ranks' business.
func (s *series) forwards(sig unix.Signal) bool {
	return sig == unix.SIGUSR2 || slices.Contains(s.config.Forward, unix.SignalName(sig))
}

// suspend stops the ranks, which the terminal cannot reach, and then the launcher.
func (j *launcher) suspend() {
	j.signalRanks(unix.SIGSTOP)
	ctx, cancel := context.WithTimeout(context.Background(), exitDelay)
	defer cancel()
	for _, h := range j.hosts {
		select {
		case <-h.outbox.Drained():
		case <-ctx.Done():
		}
	}
	_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
}

func (j *launcher) signalRanks(sig unix.Signal) {
	j.broadcast(wire.Message{Kind: wire.Signal, Number: int(sig)})
}

func (j *launcher) broadcast(m wire.Message) {
	for _, h := range j.hosts {
		h.send(m)
	}
}
