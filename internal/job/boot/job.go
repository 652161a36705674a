// Package boot turns separately started processes into a job. It finds the
// launcher, gives the ranks of each host one segment, tells every rank where the
// others listen, and afterwards reports the ranks of its host that end.
package boot

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/job/control"
	"github.com/shmcomm/shmcomm/internal/job/pmi"
	"github.com/shmcomm/shmcomm/internal/sys"
	"github.com/shmcomm/shmcomm/shm"
)

// Job is one rank's view of a job that every rank has joined. Segment, Annex,
// Listener and Control are the caller's to close.
type Job struct {
	Rank, Size int
	ID         uint64 // random, and the same on all ranks
	Secret     string
	Host       []int // for each rank, the lowest rank that shares its segment

	Segment *shm.Segment // zeroed; nil in a world of one
	Annex   *os.File     // an empty file that the host's ranks share; nil in a world of one

	Listener net.Listener // nobody is accepting yet; nil in a one-host job
	Address  []string     // where this rank reaches each one's Listener; nil in a one-host job

	Control     *control.Conn // to shmrun, else nil
	Caches      []int         // by local rank, from sys.Caches; nil for a rank alone
	RanksPerCPU int           // on this machine, rounded up
	LinkTimeout time.Duration
	Iface       string
	LauncherPID int // an ancestor of all the host's ranks, for PR_SET_PTRACER; or 0

	pmi          *pmi.Client
	lifeline     lifeline     // nil if nothing shows the launcher's end
	beacon       net.Listener // open for as long as this rank is in the job
	stopWatching func()
	watchers     sync.WaitGroup
}

// A PeerError is a failure to start that only follows from another rank's
// failure or exit.
type PeerError struct {
	Rank  int
	Cause string // what that rank reported; empty if it ended without a word
}

func (e *PeerError) Error() string {
	if e.Cause == "" {
		return fmt.Sprintf("rank %d went away while the job was starting", e.Rank)
	}
	return fmt.Sprintf("rank %d could not start the job: %s", e.Rank, e.Cause)
}

// Alone returns a world of one.
func Alone() *Job {
	var id [8]byte
	rand.Read(id[:])
	return &Job{
		Size:        1,
		ID:          binary.LittleEndian.Uint64(id[:]),
		Secret:      rand.Text(),
		Host:        []int{0},
		LinkTimeout: job.DefaultLinkTimeout,
		LauncherPID: os.Getppid(),
	}
}

// Join finds this process's launcher and waits for the other ranks. Call it
// once. segmentSize gives the bytes that a host with so many ranks needs.
// Use Control to report an error to shmrun.
func Join(ctx context.Context, segmentSize func(localRanks int) int) (*Job, error) {
	if inherited.spawned == nil {
		markJoined()
	}
	return joinAs(ctx, inherited, Control(), segmentSize)
}

func joinAs(ctx context.Context, in inheritance, toLauncher *control.Conn, segmentSize func(int) int) (*Job, error) {
	network, err := job.ReadNetwork(os.Getenv)
	if err != nil {
		return nil, err
	}
	if toLauncher != nil {
		if err := toLauncher.Send(control.Message{Kind: control.Joining, Encrypt: network.Encrypt}); err != nil {
			return nil, fmt.Errorf("%w: %v", errLauncherGone, err)
		}
	}
	p, err := readPlan(os.Getenv, in)
	if err != nil {
		return nil, err
	}
	if p.size > 1 && runtime.GOOS != "linux" {
		return nil, fmt.Errorf("a job of %d ranks: %w", p.size, sys.ErrUnsupported)
	}
	job, err := join(ctx, p, segmentSize)
	if peer, ok := errors.AsType[*PeerError](err); ok && toLauncher != nil {
		// A program that called Init may just exit, and would then pass for the cause.
		_ = toLauncher.Send(control.Message{Kind: control.Hindered, Failure: &control.Failure{Blame: peer.Rank}})
	}
	if err != nil {
		return nil, err
	}
	if toLauncher != nil {
		_ = toLauncher.Send(control.Message{Kind: control.Started}) // a reader of Control finds that shmrun has gone
	}
	job.Control = toLauncher
	return job, nil
}

// finalizeTimeout keeps a stopped launcher from holding up a rank's exit.
const finalizeTimeout = 10 * time.Second

// Close stops watching, and shows this rank to its host as gone. Unless it
// failed, it also takes leave of a PMI launcher; without that, the launcher
// ends the job when this process exits. Watch's callbacks must not call Close.
func (j *Job) Close(failed bool) error {
	if j.stopWatching != nil {
		j.stopWatching()
		j.watchers.Wait()
	}
	if j.beacon != nil {
		j.beacon.Close()
	}
	if j.lifeline == nil {
		return nil
	}
	defer j.lifeline.Close()
	if j.pmi == nil || failed {
		return nil
	}
	j.lifeline.SetDeadline(time.Now().Add(finalizeTimeout))
	return j.pmi.Finalize()
}
