// Package session is a process's life as a rank: it joins the job, starts the
// engine, answers shmrun, and turns a failure into a report and an exit code.
package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/job/boot"
	"github.com/shmcomm/shmcomm/internal/job/control"
	"github.com/shmcomm/shmcomm/internal/progress"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// attempted is set by the first attempt, since a launcher's sockets serve only one.
var attempted atomic.Bool

type session struct {
	meet     func(ctx context.Context, segmentSize func(ranks int) int) (*boot.Job, error)
	job      *boot.Job
	world    *collective.Comm
	launcher *launcher // nil unless that is shmrun or package spawn

	// aborted is closed once abortErr is set.
	aborted  chan struct{}
	abortErr error

	orphaned  func()         // called if the launcher goes
	exit      func(code int) // called once the rank has failed
	reporting sync.Once
	reported  error
}

// newSession returns that of the job that this process was started for.
func newSession() *session {
	return &session{aborted: make(chan struct{}), launcher: newLauncher(boot.Control(), boot.Worker() != nil), meet: joinOnce, exit: os.Exit}
}

var errOrphaned = errors.New("the launcher has gone")

// Init joins the job for a program that handles its own errors.
func Init(ctx context.Context) (*collective.Comm, error) {
	s := newSession()
	s.orphaned = func() { s.world.Group().Abort(errOrphaned) }
	err := s.join(ctx)
	return s.world, err
}

// Timing is how ranks of this process wait. Only tests change it, before they join.
var Timing = progress.DefaultTiming

// Settings reads the variables that tune the engine.
func Settings() (config collective.Config, err error) {
	config.Sizes, config.Timing = engine.DefaultSizes, Timing
	if config.Network, err = job.ReadNetwork(os.Getenv); err != nil {
		return config, err
	}
	if config.SingleCopy, err = job.SingleCopyAllowed(); err == nil {
		config.Forced, err = choose.Parse(os.Getenv(job.EnvAlgorithm))
	}
	return config, err
}

func joinOnce(ctx context.Context, segmentSize func(int) int) (*boot.Job, error) {
	if attempted.Swap(true) {
		return nil, fault.New(fault.ErrInvalid, "a process joins its job only once")
	}
	return boot.Join(ctx, segmentSize)
}

func (s *session) join(ctx context.Context) error {
	config, err := Settings()
	if err != nil {
		return err
	}
	joined, err := s.meet(ctx, func(ranks int) int { return collective.SegmentSize(ranks, config.Sizes) })
	if err != nil {
		return err
	}
	s.job = joined
	if config.Recorder, err = s.launcher.startRecording(); err != nil {
		return errors.Join(err, joined.Close(true))
	}

	config.Job, config.Secret, config.Rank, config.Host = joined.ID, joined.Secret, joined.Rank, joined.Host
	config.Listener, config.Address, config.Caches = joined.Listener, joined.Address, joined.Caches
	config.LinkTimeout, config.Iface = joined.LinkTimeout, joined.Iface
	config.RanksPerCPU, config.Crowded = joined.RanksPerCPU, joined.RanksPerCPU > 1
	config.OnAbort, config.OnBlame, config.OnClose = s.onAbort, s.onBlame, s.onClose
	if joined.Segment == nil {
		config.Segment, config.Annex = sys.Aligned(collective.SegmentSize(1, config.Sizes)), new(annex.Heap)
	} else {
		config.Segment, config.Annex = joined.Segment.Bytes(), annex.File{File: joined.Annex}
		config.OnRelease = func() { _, _ = joined.Segment.Close(), joined.Annex.Close() }
		if config.SingleCopy {
			sys.AllowDescendantsOf(joined.LauncherPID)
		}
		// A rank bound to one core gets one P, which a sleep on a futex keeps
		// from the other goroutines for milliseconds.
		if runtime.GOMAXPROCS(0) == 1 && os.Getenv("GOMAXPROCS") == "" {
			runtime.GOMAXPROCS(2)
		}
	}

	if s.world, err = collective.NewWorld(config); err != nil {
		return errors.Join(err, joined.Close(true))
	}
	if joined.Segment != nil && sys.HasNUMA() {
		// One rank reserved the whole segment, and so on its own node.
		for _, part := range s.world.OwnParts() {
			_ = sys.MoveHere(config.Segment[part.Offset:][:part.Size]) // containers often forbid it, which costs only speed
		}
	}
	// On its own goroutine, since ending the job waits for Watch's.
	joined.Watch(s.world.Group().NeighborEnded, func() { go s.orphaned() })
	s.launcher.serve(s.world.Group(), s.orphaned)
	if err := s.world.Group().AwaitWitness(ctx); err != nil {
		err = fmt.Errorf("waiting for a first link to another host: %w", err)
		s.world.Group().Abort(err)
		_ = s.world.Group().Close() // it only passes the abort on
		return err
	}
	return nil
}

// onAbort runs under the engine's lock.
func (s *session) onAbort(err error, own bool) {
	s.abortErr = err
	close(s.aborted)
	if own {
		go s.reportAbort()
	}
}

// reportAbort makes shmrun fail the job even if every rank exits with 0.
func (s *session) reportAbort() {
	if s.launcher != nil {
		s.report(s.abortErr.Error(), s.abortErr, 1)
	}
}

// onBlame lets shmrun tell a program that exits on an error from the error's cause.
func (s *session) onBlame(rank int) {
	s.launcher.send(control.Message{Kind: control.Hindered, Failure: &control.Failure{Blame: rank}})
}

func (s *session) onClose(aborted bool) {
	if aborted {
		s.reportAbort()
	}
	s.launcher.stopRecording()
	s.launcher.send(control.Message{Kind: control.Left})
	_ = s.job.Close(aborted) // a launcher that has gone needs no goodbye
}
