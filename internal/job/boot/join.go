package boot

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/link"
)

var errLauncherGone = errors.New("the launcher went away while the job was starting")

// verdictGrace is how much longer than the join timeout a rank waits at a
// meeting, so as to hear from its chair who was missing.
const verdictGrace = 5 * time.Second

// A joiner is one rank's start-up. There are two kinds of meeting:
//
//  1. Each host's, over a unix socket. Whichever rank binds the socket first
//     leads the host, and the ranks that can reach it are that host.
//  2. The rendezvous, over TCP at rank 0, unless the job has only one host.
//     Only leaders call there, so rank 0 holds one connection for each host.
//
// A leader fetches the job's ID from the rendezvous, welcomes its host's ranks
// with it, and passes their reports on. Once all have reported, the layout of
// the job goes down a tree of the leaders, and they hand it out with the segment.
type joiner struct {
	*plan
	job         *Job
	segmentSize func(localRanks int) int

	// ctx ends at the first failure, whichever goroutine meets it.
	ctx      context.Context
	fail     context.CancelCauseFunc
	deadline time.Time

	world, host     *meeting       // those that this rank chairs
	toWorld, toHost *line          // to those that it attends
	hostNames       []net.Listener // those of the host's that this rank holds
	rootIP          string         // rank 0's address, as this leader reaches it

	mu      sync.Mutex
	lines   []*line
	failure *PeerError   // what all lines are told, once start-up has failed
	met     map[int]bool // see noteMet
	metAll  chan struct{}
}

func newJoiner(p *plan, job *Job, segmentSize func(int) int) *joiner {
	return &joiner{
		plan: p, job: job, segmentSize: segmentSize, deadline: time.Now().Add(p.joinTimeout),
		met: map[int]bool{p.rank: true}, metAll: make(chan struct{}),
	}
}

func join(ctx context.Context, p *plan, segmentSize func(int) int) (*Job, error) {
	job := Alone()
	job.Rank, job.Size, job.LinkTimeout, job.Iface = p.rank, p.size, p.linkTimeout, p.iface
	job.RanksPerCPU = perCPU(p.machineRanks, p.cpus)
	if err := job.findLauncher(p); err != nil {
		return nil, err
	}
	if p.size == 1 {
		return job, nil
	}
	j := newJoiner(p, job, segmentSize)
	ctx, cancel := context.WithDeadlineCause(ctx, j.deadline.Add(verdictGrace), j.timedOut("the other ranks have not all answered"))
	defer cancel()
	j.ctx, j.fail = context.WithCancelCause(ctx)
	err := j.run()
	if err != nil {
		j.fail(err)
		err = context.Cause(j.ctx)
		j.announceFailure(err)
		j.awaitLatecomers(ctx, err)
	}
	j.disperse()
	if err != nil {
		job.discard()
		return nil, err
	}
	return job, nil
}

func (j *joiner) run() error {
	candidates, err := j.locateRendezvous()
	if err != nil {
		return err
	}
	if j.job.lifeline != nil {
		ctx, stop := context.WithCancel(j.ctx)
		var waiting sync.WaitGroup
		waiting.Go(func() { awaitLauncherEnd(ctx, j.job.lifeline, func() { j.fail(errLauncherGone) }) })
		defer waiting.Wait()
		defer stop()
	}
	if err := j.enterHost(candidates); err != nil {
		return err
	}
	placed, err := j.leaveRendezvous()
	if err != nil {
		return err
	}
	if j.host == nil {
		return j.takeSegment()
	}
	return j.giveSegment(placed)
}

func (j *joiner) timedOut(detail string) error {
	return fmt.Errorf("the job did not start within %v (%s): %s", j.joinTimeout, job.EnvJoinTimeout, detail)
}

// The pause between attempts doubles from the first of these to the second.
const firstPause, longestPause = time.Millisecond, 250 * time.Millisecond

// retry repeats attempt until it succeeds, is turned away or runs out of time.
// The other side may not be up yet, or may have hung up on a slow handshake.
func (j *joiner) retry(goal string, attempt func(context.Context) error) error {
	ctx, cancel := context.WithDeadline(j.ctx, j.deadline)
	defer cancel()
	var lastErr error // an attempt that the deadline cut short says less than the one before
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := attempt(ctx)
		if err == nil {
			return nil
		}
		if link.TurnedAway(err) || errors.As(err, new(finalError)) {
			return fmt.Errorf("cannot %s: %w", goal, err)
		}
		if lastErr == nil || time.Now().Before(j.deadline) {
			lastErr = err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return j.timedOut(fmt.Sprintf("cannot %s: %v", goal, lastErr))
		}
	}
}

// A finalError is one that trying again would not mend.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// disperse ends the meetings.
func (j *joiner) disperse() {
	j.fail(nil)
	closeAll(j.hostNames) // their meeting may never have opened
	for _, m := range []*meeting{j.world, j.host} {
		if m != nil {
			m.close()
		}
	}
	for _, l := range j.allLines() {
		l.conn.Close()
	}
}

// announceFailure tells the lines that exist. newLine tells any that come later.
func (j *joiner) announceFailure(err error) {
	failure := j.asFailure(err)
	j.mu.Lock()
	j.failure = failure
	lines := j.lines
	j.mu.Unlock()
	for _, l := range lines {
		l.conn.SetWriteDeadline(time.Now().Add(lastWordsTimeout)) // on a busy machine, the one from newLine may have passed
	}
	sendToAll(lines, note{Failure: failure}) // if this is lost, end-of-file says nearly as much
}

// asFailure is err as other ranks hear of it.
func (j *joiner) asFailure(err error) *PeerError {
	if failure, ok := errors.AsType[*PeerError](err); ok {
		return failure
	}
	return &PeerError{Rank: j.rank, Cause: err.Error()}
}

func (j *joiner) allLines() []*line {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.lines
}

// discard releases a job that did not start.
func (j *Job) discard() {
	j.Close(true)
	if j.Listener != nil {
		j.Listener.Close()
	}
	if j.Segment != nil {
		j.Segment.Close()
	}
	if j.Annex != nil {
		j.Annex.Close()
	}
}
