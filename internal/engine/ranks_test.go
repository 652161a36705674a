package engine

import (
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
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/sys"
	"github.com/shmcomm/shmcomm/shm"
)

// The ranks in these tests have no timer that would make up for a lost wake-up,
// so one shows as a hang. Each test first puts every goroutine that could do the
// work to sleep, and then does the one thing that must wake it.

const never = time.Hour

// Under these, a call that must wait parks at once, or naps until it is rung.
var (
	parking = Timing{Stall: never, Tick: never, Patience: never}
	napping = Timing{Stall: never, Tick: never, Patience: never, Nap: never}
)

// Sizes of messages.
const (
	eagerSize   = 8
	offeredSize = 2 << 10  // several chunks, which all fit in a lane
	hugeSize    = 16 << 10 // more than fits
)

// hangLimit is long, so that a busy machine does not reach it.
func hangLimit() time.Duration {
	if limit, err := time.ParseDuration(os.Getenv("SHMCOMM_TEST_HANG_LIMIT")); err == nil {
		return limit
	}
	return time.Minute
}

// limitHang panics if t takes too long, since only the stacks explain a hang.
func limitHang(t *testing.T) {
	timer := time.AfterFunc(hangLimit(), func() {
		debug.SetTraceback("all")
		panic(fmt.Sprintf("%s hangs", t.Name()))
	})
	t.Cleanup(func() { timer.Stop() })
}

func parkedAndNapping(t *testing.T, test func(*testing.T, Timing)) {
	t.Run("parked", func(t *testing.T) { test(t, parking) })
	t.Run("napping", func(t *testing.T) { test(t, napping) })
}

// A testRank is a world, with the means to see and to stop its goroutines.
type testRank struct {
	*Group
	t *testing.T
}

// startRanks starts one rank for each letter; those with the same share a host.
// Their keepers are asleep, and no link has been dialled.
func startRanks(t *testing.T, layout string, timing Timing, options ...func(*Config)) []testRank {
	limitHang(t)
	config := Config{
		Job: 7, Secret: "secret", LinkTimeout: never, Crowded: true, Goroutines: true,
		Sizes: DefaultSizes, Timing: timing, Narrator: plainNarrator{},
	}
	config.Sizes.LaneBytes, config.Sizes.EagerLocal, config.Sizes.Chunk = hugeSize, 64, 256
	for _, option := range options {
		option(&config)
	}
	var listeners []net.Listener
	for _, label := range layout {
		config.Host = append(config.Host, strings.IndexRune(layout, label))
		if strings.Count(layout, string(label)) < len(layout) {
			l, err := link.Listen("127.0.0.1:0")
			check(t, err)
			listeners, config.Address = append(listeners, l), append(config.Address, l.Addr().String())
		}
	}

	var ranks []testRank
	t.Cleanup(func() { closeRanks(ranks) })
	for rank, host := range config.Host {
		if host == rank {
			config.Segment = sys.Aligned(hostmem.Size(strings.Count(layout, layout[rank:rank+1]), config.Sizes.LaneBytes))
			config.Annex = new(annex.Heap)
		} else {
			config.Segment, config.Annex = ranks[host].engine.config.Segment, ranks[host].engine.config.Annex
		}
		config.Rank = rank
		g, err := New(config)
		check(t, err)
		r := testRank{g, t}
		ranks = append(ranks, r)
		r.awaitKeeper()
		if listeners != nil { // given to New, it would dial the successor
			r.locked(func(e *Engine) { check(t, e.startNetworkLocked(listeners[rank])) })
		}
	}
	return ranks
}

// closeRanks closes them all at once, since a porter may rest until its own rank waits.
func closeRanks(ranks []testRank) {
	var closing sync.WaitGroup
	for _, r := range ranks {
		closing.Go(func() { r.Close() })
	}
	closing.Wait()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r testRank) locked(f func(*Engine)) {
	r.engine.mu.Lock()
	defer r.engine.mu.Unlock()
	f(r.engine)
}

// until polls a condition under the lock. It makes no progress on the rank's behalf.
func (r testRank) until(condition func(*Engine) bool) {
	for {
		var met bool
		r.locked(func(e *Engine) { met = condition(e) })
		if met {
			return
		}
		time.Sleep(100 * time.Microsecond)
	}
}

func isArmed(bell *shm.Doorbell) bool { return bell.Ticket()&1 != 0 }

// untilAsleep waits until that many calls sleep, and whichever goroutine looks
// at the lanes for them has had its last look.
func (r testRank) untilAsleep(calls int) {
	r.until(func(e *Engine) bool {
		if e.duty.napping {
			return e.duty.parked == calls-1 && isArmed(&e.host.Bells().Nap)
		}
		return e.duty.parked == calls && isArmed(&e.host.Bells().Keeper)
	})
}

// awaitKeeper returns once the keeper of a rank with nothing to do has had a look, which disarms its bell.
func (r testRank) awaitKeeper() {
	bell := &r.engine.host.Bells().Keeper
	r.locked(func(e *Engine) {
		e.duty.keeperArmed = true
		bell.Wake()
	})
	r.until(func(e *Engine) bool { return !e.duty.keeperArmed })
}

// lullKeeper brings on the last tick. After that the keeper looks only when woken.
func (r testRank) lullKeeper() {
	r.until(func(e *Engine) bool {
		if e.duty.ticking {
			e.duty.started, e.duty.waits = false, 0
			e.mu.Unlock()
			e.tick()
			e.mu.Lock()
		}
		return !e.duty.ticking && !e.mover.busy
	})
}

// stopKeeper makes r a rank that is slow to be roused. Its job must have one host.
func (r testRank) stopKeeper() (restart func()) {
	r.locked(func(e *Engine) {
		e.closing.left = true
		e.host.Bells().Keeper.Wake()
	})
	r.engine.background.Wait()
	r.locked(func(e *Engine) { e.closing.left = false })
	restart = sync.OnceFunc(func() { r.engine.background.Go(r.engine.keep) })
	r.t.Cleanup(restart)
	return restart
}

// derive returns each rank's part in a new group of them all.
func derive(ranks []testRank) []testRank {
	var members []int
	for rank := range ranks {
		members = append(members, rank)
	}
	var derived []testRank
	for _, r := range ranks {
		g, err := r.Derive(8, "derived", members)
		check(r.t, err)
		derived = append(derived, testRank{g, r.t})
	}
	return derived
}

// start makes a call on another goroutine.
func start(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return result
}

var byteInfo = datatype.Of[byte]()

func bufferOf(size int) *Buffer {
	return &Buffer{Bytes: make([]byte, size), Count: size, Type: byteInfo}
}

func (r testRank) isendBytes(size, to, tag int) Handle {
	return r.Isend(make([]byte, size), size, byteInfo, to, tag)
}

func (r testRank) irecvBytes(size, from, tag int) Handle {
	return r.Irecv(make([]byte, size), size, byteInfo, from, tag)
}

func (r testRank) send(size, to, tag int) error {
	return r.Send(context.Background(), "Send", bufferOf(size), to, tag)
}

func (r testRank) recv(size, from, tag int) error {
	_, err := r.Recv(context.Background(), "Recv", bufferOf(size), nil, from, tag)
	return err
}

func (r testRank) startRecv(from, tag int) <-chan error {
	return start(func() error { return r.recv(eagerSize, from, tag) })
}

// fillLane leaves no room in the lane to a neighbor, and nothing queued for it.
func (r testRank) fillLane(to int) {
	r.locked(func(*Engine) {
		for r.sendInPlaceLocked(make([]byte, eagerSize), eagerSize, byteInfo, to, 0, false) {
		}
	})
}
