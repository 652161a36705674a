package engine_test

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/member"
	"github.com/shmcomm/shmcomm/internal/progress"
	"github.com/shmcomm/shmcomm/internal/sys"
)

const never = time.Hour

// Under these, a call that must wait parks at once, or naps until it is rung.
// No timer makes up for a lost wake-up, so one shows as a hang.
var (
	parking = progress.Timing{Stall: never, Tick: never, Patience: never}
	napping = progress.Timing{Stall: never, Tick: never, Patience: never, Nap: never, NapLength: never}
)

// Sizes of messages.
const (
	eagerSize = 8
	pipedSize = 64 << 10  // eager, but too long for a lane
	largeSize = 200 << 10 // a transfer
)

// limitHang panics if t takes too long, since only the stacks explain a hang.
func limitHang(t *testing.T) {
	limit, err := time.ParseDuration(os.Getenv("SHMCOMM_TEST_HANG_LIMIT"))
	if err != nil {
		limit = time.Minute
	}
	timer := time.AfterFunc(limit, func() {
		debug.SetTraceback("all")
		panic(fmt.Sprintf("%s hangs", t.Name()))
	})
	t.Cleanup(func() { timer.Stop() })
}

func parkedAndNapping(t *testing.T, test func(*testing.T, progress.Timing)) {
	t.Run("parked", func(t *testing.T) { test(t, parking) })
	t.Run("napping", func(t *testing.T) { test(t, napping) })
}

// A testRank is one rank's part in a group.
type testRank struct {
	*member.Group
	t *testing.T
}

// noCalls stands in for package collective.
type noCalls struct{}

func (noCalls) LatestLocked() frame.Signature      { return frame.Signature{} }
func (noCalls) CompareLocked(int, frame.Signature) {}

func startRank(t *testing.T, config engine.Config) testRank {
	world, err := member.Start(config, member.Hooks{}, func(*member.Group) member.Calls { return noCalls{} })
	check(t, err)
	return testRank{world, t}
}

// startRanks starts one rank for each letter; those with the same share a host. The options change each rank's config.
func startRanks(t *testing.T, layout string, timing progress.Timing, options ...func(*engine.Config)) (ranks []testRank) {
	limitHang(t)
	common := engine.Config{Job: 7, Secret: "secret", LinkTimeout: never, Crowded: true, Goroutines: true, Sizes: engine.DefaultSizes, Timing: timing}
	listeners := make([]net.Listener, len(layout))
	for rank, label := range layout {
		common.Host = append(common.Host, strings.IndexRune(layout, label))
		if strings.Count(layout, string(label)) < len(layout) {
			l, err := link.Listen("127.0.0.1:0")
			check(t, err)
			listeners[rank], common.Address = l, append(common.Address, l.Addr().String())
		}
	}
	t.Cleanup(func() { // all at once, since one may be in a Close that waits for another
		var ending sync.WaitGroup
		for _, r := range ranks {
			ending.Go(r.Kill)
		}
		ending.Wait()
	})
	for rank, host := range common.Host {
		config := common
		config.Rank, config.Listener = rank, listeners[rank]
		for _, option := range options {
			option(&config)
		}
		if host == rank {
			config.Segment = sys.Aligned(hostmem.Size(strings.Count(layout, layout[rank:rank+1]), config.Sizes.LaneBytes))
			config.Annex = new(annex.Heap)
		} else {
			config.Segment, config.Annex = ranks[host].Engine.Config.Segment, ranks[host].Engine.Config.Annex
		}
		ranks = append(ranks, startRank(t, config))
	}
	return ranks
}

// derive returns each rank's part in a new group of them all.
func derive(ranks []testRank) (derived []testRank) {
	var members []int
	for rank := range ranks {
		members = append(members, rank)
	}
	for _, r := range ranks {
		g, err := r.Derive(8, "derived", members)
		check(r.t, err)
		derived = append(derived, testRank{g, r.t})
	}
	return derived
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r testRank) locked(f func()) {
	r.Engine.Lock()
	defer r.Engine.Unlock()
	f()
}

// stop keeps every goroutine of r from making progress, as if its process were stopped.
func (r testRank) stop() (resume func()) {
	r.Engine.Lock()
	resume = sync.OnceFunc(r.Engine.Unlock)
	r.t.Cleanup(resume)
	return resume
}

// until polls a condition under the lock. It makes no progress on the rank's behalf.
func (r testRank) until(condition func() bool) {
	for met := false; ; time.Sleep(100 * time.Microsecond) {
		if r.locked(func() { met = condition() }); met {
			return
		}
	}
}

// untilAsleep waits until a call sleeps, and has had its last look at the lanes.
func (r testRank) untilAsleep() {
	r.until(func() bool {
		bells := r.Engine.Host.Bells()
		for range r.Engine.AsleepLocked {
			return (bells.Nap.Ticket()|bells.Progress.Ticket())&1 != 0 // one is armed
		}
		return false
	})
}

// start makes a call on another goroutine.
func start(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return result
}

func message(data []byte, peer, tag int) *engine.Message {
	return &engine.Message{Data: data, Count: len(data), Type: datatype.Of[byte](), Peer: peer, Tag: tag}
}

// pattern returns bytes that depend on the tag, and do not repeat at any power of two.
func pattern(size, tag int) []byte {
	period := make([]byte, 251)
	for i := range period {
		period[i] = byte(i + tag)
	}
	return bytes.Repeat(period, size/len(period)+1)[:size]
}

func (r testRank) isend(size, to, tag int) engine.Handle {
	return r.Isend(message(pattern(size, tag), to, tag), engine.ByIsend)
}

func (r testRank) irecv(size, from, tag int) engine.Handle {
	return r.Irecv(message(make([]byte, size), from, tag))
}

func wait(h engine.Handle) (engine.Status, error) {
	status, _, err := h.Wait(context.Background(), "Wait")
	return status, err
}

func (r testRank) send(size, to, tag int) error {
	return r.Send(context.Background(), "Send", message(pattern(size, tag), to, tag))
}

// recv also checks the message's bytes.
func (r testRank) recv(size, from, tag int) error {
	data := make([]byte, size)
	_, err := r.Recv(context.Background(), "Recv", message(data, from, tag))
	if err == nil && !bytes.Equal(data, pattern(size, tag)) {
		return fmt.Errorf("%d bytes from rank %d with tag %d changed on the way", size, from, tag)
	}
	return err
}

func (r testRank) startSend(size, to, tag int) <-chan error {
	return start(func() error { return r.send(size, to, tag) })
}

func (r testRank) startRecv(size, from, tag int) <-chan error {
	return start(func() error { return r.recv(size, from, tag) })
}

// pass has one message go from one rank to another.
func pass(from, to testRank, size, tag int) {
	from.t.Helper()
	received := to.startRecv(size, from.Rank(), tag)
	check(from.t, from.send(size, to.Rank(), tag))
	check(from.t, <-received)
}
