// Package inprocess runs a job whose ranks are goroutines, on the real engine
// over heap memory, where the race detector can see it.
package inprocess

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// MaxRanks is the most that one process runs.
const MaxRanks = 1024

// An Option changes one rank's Config just before its engine starts.
type Option func(*collective.Config)

// Start returns each rank's world. Layout has one label for each rank, and
// ranks with the same label share a host. Config gives the tuning.
func Start(layout []rune, config collective.Config, options ...Option) ([]*collective.Comm, error) {
	if len(layout) < 1 || len(layout) > MaxRanks {
		return nil, fmt.Errorf("a job in one process has from 1 to %d ranks, not %d", MaxRanks, len(layout))
	}
	config.Job, config.Secret = engine.RandomID(), rand.Text()
	config.Iface = "127.0.0.0/8"
	config.Goroutines, config.Crowded = true, len(layout) > runtime.GOMAXPROCS(0)
	config.LinkTimeout, config.Timing = cmp.Or(config.LinkTimeout, job.DefaultLinkTimeout), cmp.Or(config.Timing, engine.DefaultTiming)
	ranksOn := map[rune]int{}
	for _, label := range layout {
		config.Host = append(config.Host, slices.Index(layout, label))
		ranksOn[label]++
	}
	listeners := make([]net.Listener, len(layout))
	var worlds []*collective.Comm
	undo := func(err error) ([]*collective.Comm, error) {
		for _, l := range listeners[len(worlds):] {
			if l != nil {
				l.Close()
			}
		}
		for _, world := range worlds {
			world.Group().Close()
		}
		return nil, err
	}
	for rank := 0; len(ranksOn) > 1 && rank < len(layout); rank++ {
		l, err := link.ListenWithin("127.0.0.1", config.Network.Ports)
		if err != nil {
			return undo(err)
		}
		listeners[rank], config.Address = l, append(config.Address, l.Addr().String())
	}

	segments, annexes := map[rune][]byte{}, map[rune]*annex.Heap{}
	for rank, label := range layout {
		if segments[label] == nil {
			segments[label], annexes[label] = sys.Aligned(collective.SegmentSize(ranksOn[label], config.Sizes)), new(annex.Heap)
		}
		config.Rank, config.Segment, config.Annex, config.Listener = rank, segments[label], annexes[label], listeners[rank]
		own := config
		for _, option := range options {
			option(&own)
		}
		world, err := collective.NewWorld(own)
		if err != nil {
			return undo(err)
		}
		worlds = append(worlds, world)
	}
	return worlds, nil
}

// ErrExited is the failure of a rank that called runtime.Goexit, as t.Fatal does.
var ErrExited = errors.New("its goroutine exited")

// Run calls f on every rank, as comm.Main would, and waits for them all. The
// first failure aborts the rest. It returns the failures that do not merely
// follow from another rank's.
func Run(ctx context.Context, layout []rune, config collective.Config, f func(context.Context, *collective.Comm) error, options ...Option) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var aborting sync.Once
	var aborted error
	config.OnAbort = func(err error, _ bool) {
		aborting.Do(func() {
			aborted = err
			time.AfterFunc(abortGrace, func() { cancel(err) })
		})
	}
	worlds, err := Start(layout, config, options...)
	if err != nil {
		return err
	}

	failures := make([]error, len(worlds))
	var ranks sync.WaitGroup
	for rank, world := range worlds {
		ranks.Go(func() {
			err := ErrExited
			defer func() {
				if v := recover(); v != nil {
					err = fmt.Errorf("panic: %v\n\n%s", v, debug.Stack())
				}
				if err != nil {
					world.Group().Abort(err)
				}
				failures[rank] = cmp.Or(err, world.Group().Close())
			}()
			err = f(ctx, world)
		})
	}
	ranks.Wait()
	return cmp.Or(rootCauses(ctx, worlds[0].Group().JobID(), failures), aborted)
}

// abortGrace lets an abort reach every rank's calls before it ends their context.
const abortGrace = 50 * time.Millisecond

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
