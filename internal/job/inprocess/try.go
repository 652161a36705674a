package inprocess

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/fault"
)

var errKilled error = fault.New(fault.ErrClosed, "the rank was killed")

// A mortal is a rank under Try.
type mortal struct {
	cancel context.CancelCauseFunc // of its context
	killed atomic.Bool
	// Of its function, and of closing its world.
	failure, loss error
}

// mortals finds a *mortal by its *hostmem.Host, which all of a rank's
// communicators have in common, and no two ranks do.
var mortals sync.Map

// Try is like Run, but a rank that fails only leaves the job, and any may be
// killed. It returns each rank's failure, or an error if the job cannot start.
func Try(ctx context.Context, layout []rune, config collective.Config, f func(context.Context, *collective.Comm) error) ([]error, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	abort := abortWatch{cancel: cancel}
	config.OnAbort = abort.note
	worlds, err := Start(layout, config)
	if err != nil {
		return nil, err
	}

	for _, world := range worlds {
		_ = world.Group().AwaitWitness(ctx) // if ctx has ended, each rank's calls say so
	}

	ranks := make([]mortal, len(worlds))
	var running sync.WaitGroup
	for rank, world := range worlds {
		m, g := &ranks[rank], world.Group()
		var own context.Context
		own, m.cancel = context.WithCancelCause(ctx)
		mortals.Store(g.Host(), m)
		defer mortals.Delete(g.Host())
		running.Go(func() {
			call(own, world, f, func(err error) { m.failure, m.loss = err, g.Close() })
		})
	}
	running.Wait()

	failures := make([]error, len(ranks))
	for rank := range ranks {
		m := &ranks[rank]
		// Whether a killed rank had taken its last message is a matter of timing.
		switch lostTo := fault.BlamedIn(worlds[0].Group().JobID(), m.loss); {
		case m.killed.Load():
			failures[rank] = errKilled
		case m.failure != nil:
			failures[rank] = m.failure
		case lostTo == fault.Nobody || !ranks[lostTo].killed.Load():
			failures[rank] = m.loss
		}
	}
	return failures, nil
}

// Kill ends the rank that c belongs to, as SIGKILL would, and then its context.
// It reports false if that rank is not under Try.
func Kill(c *collective.Comm) bool {
	found, ok := mortals.Load(c.Group().Host())
	if ok {
		m := found.(*mortal)
		m.killed.Store(true)
		c.Group().Kill()
		m.cancel(errKilled)
	}
	return ok
}
