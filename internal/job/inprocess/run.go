package inprocess

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/fault"
)

// ErrExited is the failure of a rank that called runtime.Goexit, as t.Fatal does.
var ErrExited = errors.New("its goroutine exited")

// Run calls f on every rank, as comm.Main would, and waits for them all. The
// first failure aborts the rest. It returns the failures that do not merely
// follow from another rank's.
func Run(ctx context.Context, layout []rune, config collective.Config, f func(context.Context, *collective.Comm) error, options ...Option) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	abort := abortWatch{cancel: cancel}
	config.OnAbort = abort.note
	worlds, err := Start(layout, config, options...)
	if err != nil {
		return err
	}

	failures := make([]error, len(worlds))
	var ranks sync.WaitGroup
	for rank, world := range worlds {
		ranks.Go(func() {
			call(ctx, world, f, func(err error) {
				if err != nil {
					err = world.Group().Account(err)
					world.Group().Abort(err)
				}
				failures[rank] = cmp.Or(err, world.Group().Close())
			})
		})
	}
	ranks.Wait()
	return cmp.Or(rootCauses(ctx, worlds[0].Group().JobID(), failures), abort.err)
}

// call runs f and then ended, even if f panics or its goroutine exits.
func call(ctx context.Context, world *collective.Comm, f func(context.Context, *collective.Comm) error, ended func(error)) {
	err := ErrExited
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v\n\n%s", v, debug.Stack())
		}
		ended(err)
	}()
	err = f(ctx, world)
}

// An abortWatch ends a job's context after the first abort.
type abortWatch struct {
	cancel context.CancelCauseFunc
	once   sync.Once
	err    error
}

// abortGrace lets an abort reach every rank's calls before it ends their context.
const abortGrace = 50 * time.Millisecond

func (w *abortWatch) note(err error, _ bool) {
	w.once.Do(func() {
		w.err = err
		time.AfterFunc(abortGrace, func() { w.cancel(err) })
	})
}

func rootCauses(ctx context.Context, id uint64, failures []error) error {
	var causes, all []error
	for rank, err := range failures {
		if err == nil {
			continue
		}
		named := fmt.Errorf("rank %d: %w", rank, err)
		all = append(all, named)
		blame := fault.BlamedIn(id, err)
		follows := blame != fault.Nobody && failures[blame] != nil || ctx.Err() != nil && errors.Is(err, ctx.Err())
		if !follows {
			causes = append(causes, named)
		}
	}
	if causes == nil {
		causes = all
	}
	return errors.Join(causes...)
}
