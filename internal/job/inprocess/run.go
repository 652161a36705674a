package inprocess

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/job"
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
					world.Group().Abort(err)
				}
				failures[rank] = cmp.Or(err, world.Group().Close())
			})
		})
	}
	ranks.Wait()
	return cmp.Or(rootCauses(ctx, worlds, failures), abort.err)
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

func rootCauses(ctx context.Context, worlds []*collective.Comm, failures []error) error {
	var causes, all []int
	for rank, err := range failures {
		if err == nil {
			continue
		}
		all = append(all, rank)
		blame := fault.BlamedIn(worlds[rank].Group().JobID(), err)
		follows := blame != fault.Nobody && failures[blame] != nil || ctx.Err() != nil && errors.Is(err, ctx.Err())
		if !follows {
			causes = append(causes, rank)
		}
	}
	if causes == nil {
		causes = all
	}
	return account(worlds, failures, causes)
}

// account gives the failures of some ranks. Each text stands once, with the ranks that
// had it, and an agreed failure stands under its owner if that ended with it too.
func account(worlds []*collective.Comm, failures []error, ranks []int) error {
	type shared struct {
		err   error
		ranks []int
	}
	var accounts []*shared
	for _, rank := range ranks {
		err := failures[rank]
		owner, text, agreed := worlds[rank].Group().OwnerOf(err)
		if agreed && failures[owner] != nil && failures[owner].Error() == err.Error() {
			rank, err = owner, fault.New(err, "%s", text)
		}
		i := slices.IndexFunc(accounts, func(s *shared) bool { return s.err.Error() == err.Error() })
		if i < 0 {
			accounts = append(accounts, &shared{err, []int{rank}})
		} else if !slices.Contains(accounts[i].ranks, rank) {
			accounts[i].ranks = append(accounts[i].ranks, rank)
		}
	}
	var named []error
	for _, s := range accounts {
		slices.Sort(s.ranks)
		named = append(named, fmt.Errorf("%s: %w", job.RankPhrase(s.ranks), s.err))
	}
	return errors.Join(named...)
}
