package launch

import (
	"context"
	"crypto/rand"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/job/pmi"
	"github.com/shmcomm/shmcomm/internal/launch/output"
	"github.com/shmcomm/shmcomm/internal/launch/report"
	"github.com/shmcomm/shmcomm/internal/launch/wire"
)

// A launcher runs one job. Its fields belong to the goroutine that runs its loop,
// which must never block except to wait for the next event.
type launcher struct {
	config  *Config
	network job.Network
	hosts   []*host
	hostOf  []*host // by rank
	ledger  *report.Ledger
	pmi     *pmi.Server
	printer *output.Printer
	trace   *report.Trace // nil unless asked for

	signals     chan os.Signal
	inputWindow chan struct{}
	cutOffAll   context.CancelFunc

	unready, present int   // hosts that have not yet answered, and not yet gone
	running          int   // ranks whose exit has not been seen
	lostProfiles     []int // a rank for each profile that could not be written
	absences         absences
	query            query
	ending
}

// Run runs a job on this process's standard streams, and returns the code to
// exit with. It reports a failed job itself; an error means that none was started.
func Run(c *Config) (exitCode int, err error) {
	j := &launcher{config: c, signals: make(chan os.Signal, 8), inputWindow: make(chan struct{}, wire.Window)}
	if j.network, err = c.network(); err != nil {
		return 0, err
	}
	j.hosts, j.hostOf, err = plan(c)
	if err != nil {
		return 0, err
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
			return 0, err
		}
	}
	j.ledger = report.NewLedger(names)
	j.printer = output.New(os.Stdout, os.Stderr, c.TagOutput)
	j.pmi = pmi.NewServer("shmrun_"+rand.Text(), indexes, func(rank int, line string) {
		j.hostOf[rank].send(wire.Message{Kind: wire.PMI, Rank: rank, Data: []byte(line)})
	})
	j.unready, j.present, j.running = len(j.hosts), len(j.hosts), len(j.hostOf)

	// Catching SIGPIPE turns it into an error from the write.
	signal.Notify(j.signals, unix.SIGINT, unix.SIGTERM, unix.SIGQUIT, unix.SIGUSR1, unix.SIGTSTP, unix.SIGCONT, unix.SIGPIPE)
	if !signal.Ignored(unix.SIGHUP) { // as it is under nohup
		signal.Notify(j.signals, unix.SIGHUP)
	}
	defer signal.Stop(j.signals)

	j.loop()
	return j.conclude(), nil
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
	var timeout <-chan time.Time
	if j.config.Timeout > 0 {
		timeout = time.After(j.config.Timeout)
	}
	for j.present > 0 {
		select {
		case e := <-events:
			j.onEvent(e)
		case sig := <-j.signals:
			j.onSignal(sig.(unix.Signal))
		case err := <-j.printer.Failed():
			j.end(outputVerdict(err), unix.SIGTERM, killDelay)
		case <-timeout:
			j.startQuery(true)
		case <-j.query.deadline:
			j.finishQuery()
		case <-j.stageOver:
			j.nextStage()
		}
	}
}

func (j *launcher) onSignal(sig unix.Signal) {
	switch sig {
	case unix.SIGINT, unix.SIGTERM, unix.SIGHUP:
		j.onInterrupt(sig)
	case unix.SIGQUIT, unix.SIGUSR1:
		j.startQuery(false)
	case unix.SIGTSTP:
		j.suspend()
	case unix.SIGCONT:
		j.signalRanks(sig)
	}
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
