package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/launch/wire"
)

// An agent's fields belong to the goroutine that runs Serve. That goroutine never
// writes to the link or to a rank, so nothing can keep it from killing the job.
type agent struct {
	link     *wire.Link
	job      *wire.Job
	plan     *plan
	toStart  []wire.Rank
	ranks    map[int]*rank // all that were started, by number
	running  map[int]*rank // by process id
	children chan os.Signal
	news     wire.Queue // messages to the launcher, in the order of the events

	stopSignal unix.Signal   // what the ranks were told to end with, if they have been
	groups     map[int][]int // since then: the members of each process group; nil until needed

	window   chan struct{} // holds a token for each Output that has had no Ack
	draining chan struct{} // closed when the window no longer applies
	outputs  sync.WaitGroup
}

// Serve runs an agent on standard input and output. No descendant of this
// process is alive when it returns.
func Serve() error {
	// A rank's parent-death signal and CPU affinity follow the thread that starts it.
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("cannot adopt the ranks' orphans: %w", err)
	}
	// A thread that blocked on these would keep the runtime's monitor waking, on the
	// ranks' CPUs, for ten milliseconds after each line of output.
	if err := errors.Join(unix.SetNonblock(unix.Stdin, true), unix.SetNonblock(unix.Stdout, true)); err != nil {
		return fmt.Errorf("cannot use the link to the launcher: %w", err)
	}
	a := &agent{
		link:     wire.NewLink(os.NewFile(uintptr(unix.Stdin), "stdin"), os.NewFile(uintptr(unix.Stdout), "stdout")),
		ranks:    map[int]*rank{},
		running:  map[int]*rank{},
		children: make(chan os.Signal, 1),
		window:   make(chan struct{}, wire.Window),
		draining: make(chan struct{}),
	}
	signal.Notify(a.children, unix.SIGCHLD)
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE) // with signal.Ignore, the ranks would inherit that
	interrupts := make(chan os.Signal, 2)
	signal.Notify(interrupts, unix.SIGINT, unix.SIGTERM, unix.SIGHUP)
	if err := a.link.Greet(); err != nil {
		return err
	}

	ctx, lose := context.WithCancelCause(context.Background())
	defer lose(nil)
	go func() { lose(a.relayInterrupt(interrupts)) }()
	err := a.serve(ctx, lose)
	a.killDescendants()
	a.plan.removeScratch()
	if err != nil {
		return err
	}
	select {
	case <-a.sayDone():
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// relayInterrupt leaves the first signal to the launcher, and returns at the second.
// A scheduler may signal the agents, and the ranks still need their time to save.
func (a *agent) relayInterrupt(interrupts <-chan os.Signal) error {
	meant := wire.MeantBy((<-interrupts).(unix.Signal), interrupts, nil) // nothing else comes on it
	a.tell(wire.Message{Kind: wire.Signalled, Number: int(meant)})
	for first := time.Now(); ; {
		if sig := <-interrupts; time.Since(first) > wire.SignalEcho {
			return fmt.Errorf("the agent got %s", unix.SignalName(sig.(unix.Signal)))
		}
	}
}

// serve follows the launcher's orders until Finish, or until ctx ends.
func (a *agent) serve(ctx context.Context, lose context.CancelCauseFunc) error {
	orders := make(chan wire.Message)
	go func() { lose(a.receive(orders)) }()
	always := make(chan struct{})
	close(always)
	for {
		var startNext <-chan struct{}
		if len(a.toStart) > 0 {
			startNext = always
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-startNext:
			a.startNext()
		case <-a.children:
			a.reap()
		case m := <-orders:
			if m.Kind == wire.Finish {
				a.awaitOrphans(m.Linger)
				return nil
			}
			if m.Kind == wire.Start && m.Job.LinkTimeout > 0 {
				go func() { lose(a.link.KeepAlive(ctx, m.Job.LinkTimeout)) }()
			}
			a.obey(m)
		}
	}
}

func (a *agent) receive(orders chan<- wire.Message) error {
	for finished := false; ; {
		m, err := a.link.Receive()
		switch {
		case err != nil:
			return fmt.Errorf("the launcher has gone: %w", err)
		case m.Kind == wire.Ack:
			select {
			case <-a.window:
			default: // for output sent while draining
			}
		case !finished:
			orders <- m
			finished = m.Kind == wire.Finish
		}
	}
}

func (a *agent) obey(m wire.Message) {
	switch m.Kind {
	case wire.Start:
		var err error
		a.job = m.Job
		a.plan, err = newPlan(m.Job)
		if err != nil {
			a.giveUp(err)
			return
		}
		a.toStart = m.Job.Ranks
		for m.Job.Stdin == wire.RelayedStdin && a.ranks[m.Job.StdinRank] == nil && len(a.toStart) > 0 {
			a.startNext() // at once, so that the rank is there to take any Input that follows
		}
	case wire.Signal:
		a.signal(unix.Signal(m.Number))
	case wire.Forward:
		a.signalRunning(unix.Signal(m.Number))
	default:
		if r := a.ranks[m.Rank]; r != nil {
			r.deliver(m, a.link)
		}
	}
}

func (a *agent) startNext() {
	local := len(a.job.Ranks) - len(a.toStart)
	r, err := a.plan.start(local)
	if err != nil {
		a.giveUp(err)
		return
	}
	a.toStart = a.toStart[1:]
	a.ranks[r.number] = r
	a.running[r.pid] = r
	a.relay(r)
}

func (a *agent) giveUp(err error) {
	code := 1
	if failure, ok := errors.AsType[*programError](err); ok {
		code = failure.exitCode()
	}
	a.toStart = nil
	a.tell(wire.Message{Kind: wire.CannotStart, Text: err.Error(), Number: code})
}

func (a *agent) signalRunning(sig unix.Signal) {
	for _, r := range a.running {
		_ = unix.Kill(-r.pid, sig) // it fails only if the group has just emptied
	}
}

// signal pauses, resumes or ends the ranks. Those not yet started end too.
func (a *agent) signal(sig unix.Signal) {
	a.signalRunning(sig)
	if sig == unix.SIGSTOP || sig == unix.SIGCONT {
		a.link.Pause(sig == unix.SIGSTOP)
		return
	}
	a.stopSignal = sig
	for _, r := range a.toStart {
		a.tell(exitMessage(r.Number, unix.WaitStatus(sig)))
	}
	a.toStart = nil
}

func (a *agent) tell(m wire.Message) { a.news.Do(func() { a.link.Send(m) }) }

// sayDone sends the output that is still in the pipes, and then Done.
func (a *agent) sayDone() <-chan struct{} {
	close(a.draining)
	for _, r := range a.ranks {
		_ = r.stdout.SetReadDeadline(time.Now()) // fails if the pipe is finished with
		_ = r.stderr.SetReadDeadline(time.Now())
	}
	a.news.Do(a.outputs.Wait)
	a.news.Do(func() { a.link.Send(wire.Message{Kind: wire.Done, Number: a.inputRead()}) })
	return a.news.Drained()
}
