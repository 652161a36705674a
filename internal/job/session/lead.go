package session

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/job/boot"
	"github.com/shmcomm/shmcomm/internal/job/control"
)

// Lead is Main for rank 0 of package spawn, whose launcher is in the same process.
// Where Main would exit, Lead calls ended with the error that it has reported, or nil;
// it does so even if run calls runtime.Goexit. Ended must close the other end of conn.
func Lead(ctx context.Context, rank boot.Spawned, conn *control.Conn, run func(context.Context, *collective.Comm) error, ended func(error)) {
	s := &session{aborted: make(chan struct{}), launcher: newLauncher(conn, true), orphaned: func() {}, exit: func(int) {}}
	s.meet = func(ctx context.Context, segmentSize func(int) int) (*boot.Job, error) {
		return rank.Join(ctx, conn, segmentSize)
	}
	defer func() {
		s.reporting.Do(func() {}) // an abort from now on is not this rank's to report
		ended(s.reported)
		s.launcher.serving.Wait()
	}()
	s.live(ctx, run, func() {})
}
