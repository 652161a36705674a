package spawn

import (
	"cmp"
	"context"
	"io"
	"net"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/job/boot"
	"github.com/shmcomm/shmcomm/internal/job/control"
	"github.com/shmcomm/shmcomm/internal/launch/report"
)

// Only a failing job waits for these, and only tests change them.
var (
	causeWait = time.Second             // for the rank at fault to report and exit
	killDelay = 1500 * time.Millisecond // after that; a worker that can still run exits sooner by itself
)

// A launcher starts, watches and ends the ranks of one job. Rank 0 talks to it as workers
// do, but through a pipe in memory. The fields belong to the goroutine that runs loop,
// which never waits for a rank, so that nothing can keep it from killing the workers.
type launcher struct {
	ctx       context.Context
	job       boot.Spawned
	interrupt func() // ends rank 0's start-up

	ledger  *report.Ledger
	conns   []*control.Conn // by rank, of those that have been started
	workers map[int]*worker // by rank, of those that have not been reaped
	events  chan event
	helpers sync.WaitGroup
	done    chan struct{}

	toLead    io.Closer
	leadBegan atomic.Bool // set by rank 0, whose message to that effect may be heard late
	leadGone  chan struct{}
	leadErr   error // set before leadGone is closed

	causeDue, killDue <-chan time.Time
	stopped           bool  // the outcome is fixed: what ranks do from now on only follows from it
	err               error // the outcome, unless it is cause
	cause             *report.Cause
}

// An event is a rank's message, or else its end, which comes after all its messages.
type event struct {
	rank    int
	message *control.Message
}

// launch sets about starting the workers, and returns rank 0's end of its conversation.
func launch(ctx context.Context, job boot.Spawned, interrupt func()) (*launcher, *control.Conn) {
	ours, leads := net.Pipe()
	l := &launcher{
		ctx: ctx, job: job, interrupt: interrupt,
		ledger: report.NewLedger(make([]string, job.Size)), workers: map[int]*worker{},
		toLead: ours, leadGone: make(chan struct{}), events: make(chan event), done: make(chan struct{}),
	}
	l.listen(ours, l.leadGone)
	go l.loop()
	return l, control.NewConn(leads)
}

// listen passes on the next rank's messages, and then its end. Gone is closed once it has exited.
func (l *launcher) listen(socket io.ReadWriteCloser, gone <-chan struct{}) {
	rank, conn := len(l.conns), control.NewConn(socket)
	l.conns = append(l.conns, conn)
	l.helpers.Go(func() {
		for {
			m, err := conn.Receive()
			if err != nil {
				break
			}
			l.events <- event{rank, &m}
		}
		socket.Close() // a rank whose report is too long to read must not wait to send it
		<-gone
		l.events <- event{rank: rank}
	})
}

// wait is called once rank 0 has ended, with the error that it reported. It returns Run's error.
func (l *launcher) wait(failure error) error {
	l.leadErr = failure
	l.toLead.Close()
	close(l.leadGone)
	<-l.done
	l.helpers.Wait()
	c := l.cause
	if c == nil {
		return l.err
	}
	var err error = comm.ErrPeerGone
	if c.Witness == 0 {
		err = failure
	} else if c.Failure != nil {
		decoded, undecoded := datatype.Decode[error](c.Failure.Err)
		err = cmp.Or(undecoded, decoded)
	}
	return opError(0, c.Rank, fault.New(err, "%s", c.Text).Blaming(fault.Blamed(err)))
}

// loop returns once every rank has ended.
func (l *launcher) loop() {
	defer close(l.done)
	// Workers die with the thread that starts them, so it must not be another goroutine's to end.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	always := make(chan struct{})
	close(always)
	for {
		var startNext, ended <-chan struct{}
		if !l.stopped && l.causeDue == nil { // only then does review act on it
			ended = l.ctx.Done()
		}
		if !l.stopped && len(l.conns) < l.job.Size {
			startNext = always
		} else if len(l.workers) == 0 && l.ledger.Ranks[0].Gone {
			return
		}
		select {
		case <-startNext:
			l.startNext()
		case e := <-l.events:
			l.onEvent(e)
		case <-ended:
		case <-l.causeDue:
			l.stopForFailure()
		case <-l.killDue:
			l.killWorkers()
		}
		l.review()
	}
}

func (l *launcher) startNext() {
	rank := l.job
	rank.Rank = len(l.conns)
	w, err := startWorker(rank)
	if err != nil {
		l.stop(opError(0, rank.Rank, fault.New(err, "cannot start rank %d: %v", rank.Rank, err)))
		return
	}
	l.workers[rank.Rank] = w
	l.listen(w.socket, w.exited)
}

func (l *launcher) onEvent(e event) {
	if e.message != nil {
		l.ledger.Hear(e.rank, e.message)
		return
	}
	r, exit := &l.ledger.Ranks[e.rank], report.Exit{}
	if w := l.workers[e.rank]; w != nil {
		delete(l.workers, e.rank)
		exit = w.reap(l.stopped || l.ledger.Troubled() || !r.Left)
		if exit.Code == 0 && !r.Left {
			l.ledger.Fault(e.rank, unfinished(r), 1)
		}
	} else if l.leadErr != nil {
		exit.Code = 1
	}
	r.Gone = true
	l.ledger.Exit(e.rank, exit)
}

// unfinished says what is wrong with a worker that has exited as if it had succeeded.
func unfinished(r *report.Rank) string {
	if r.Joined {
		return "exited before its function returned"
	}
	return "exited without calling spawn.Worker, which must come first in main or TestMain"
}

// review stops the job if it should, and the reason is known. Meanwhile, a rank
// that has reported a failure aborts the job itself.
func (l *launcher) review() {
	switch {
	case l.stopped:
	case l.causeDue == nil && l.ctx.Err() != nil: // a failure that is new may well follow from this
		l.stop(l.ctx.Err())
	case !l.ledger.Troubled():
	case l.ledger.Settled():
		l.stopForFailure()
	case l.causeDue == nil:
		l.causeDue = time.After(causeWait)
	}
}

func (l *launcher) stopForFailure() {
	l.cause = new(l.ledger.Cause())
	l.stop(fault.New(comm.ErrAborted, "%s", l.cause.Text))
}

// stop fixes the outcome, and has every rank end.
func (l *launcher) stop(err error) {
	l.stopped, l.err, l.causeDue, l.killDue = true, err, nil, time.After(killDelay)
	order := control.Message{Kind: control.Stop, Failure: &control.Failure{Cause: err.Error()}}
	for _, conn := range l.conns {
		l.helpers.Go(func() { _ = conn.Send(order) }) // it fails if the rank has ended
	}
	// Ranks in start-up have nothing to finish, and would not hear.
	if !l.leadBegan.Load() && !slices.ContainsFunc(l.ledger.Ranks, func(r report.Rank) bool { return r.Started }) {
		l.killWorkers()
	}
}

func (l *launcher) killWorkers() {
	for _, w := range l.workers {
		w.kill()
	}
	if !l.ledger.Ranks[0].Started {
		l.interrupt()
	}
}
