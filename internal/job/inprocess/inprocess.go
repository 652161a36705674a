// Package inprocess runs a job whose ranks are goroutines, on the real engine
// over heap memory, where the race detector can see it.
package inprocess

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net"
	"runtime"
	"slices"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/progress"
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
	config.LinkTimeout, config.Timing = cmp.Or(config.LinkTimeout, job.DefaultLinkTimeout), cmp.Or(config.Timing, progress.DefaultTiming)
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
