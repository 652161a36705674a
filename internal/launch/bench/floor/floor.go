// Package floor measures what the machine itself can do, with no library in the way.
package floor

import (
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/shmcomm/shmcomm/internal/launch/bench/child"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
	"github.com/shmcomm/shmcomm/internal/sys"
)

const (
	batchesInBudget = 20
	minBatches      = 3
)

// line keeps one word away from all other data, in either direction.
type line struct {
	_ [128]byte
	// turn is odd when it is the echoing thread's turn to add one.
	turn atomic.Int64
	_    [128]byte
}

const stop = -1

// CacheLine times a cache line's passage one way between the first two usable
// CPUs, which two bound threads hand back and forth.
func CacheLine(budget time.Duration) (timing spec.Timing, err error) {
	allowed := sys.AllowedCPUs()
	if len(allowed) < 2 {
		return timing, errors.New("the cache-line floor needs two CPUs that threads can be bound to")
	}
	// One more than the spinning threads, so that the runtime's own work never interrupts them.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 3)))

	shared := new(line)
	echoing, echoed := make(chan struct{}), make(chan error, 1)
	go func() {
		echoed <- child.Confined(allowed[1:2], func() error {
			close(echoing)
			shared.echo()
			return nil
		})
	}()
	select {
	case <-echoing:
	case err := <-echoed:
		return timing, err
	}
	err = child.Confined(allowed[:1], func() error {
		timing = batches(budget, shared.roundTrips)
		return nil
	})
	shared.turn.Store(stop)
	timing.Median /= 2
	timing.Mean /= 2
	return timing, errors.Join(err, <-echoed)
}

func (l *line) echo() {
	for {
		switch turn := l.turn.Load(); {
		case turn == stop:
			return
		case turn%2 == 1:
			l.turn.Store(turn + 1)
		default:
			sys.Pause()
		}
	}
}

func (l *line) roundTrips(n int) {
	turn := l.turn.Load()
	for range n {
		l.turn.Store(turn + 1)
		for turn += 2; l.turn.Load() != turn; {
			sys.Pause()
		}
	}
}

// Copy times one thread's copy between two buffers of its own.
func Copy(bytes int, budget time.Duration) spec.Timing {
	dst, src := make([]byte, bytes), make([]byte, bytes)
	for i := range src {
		src[i] = byte(i) // pages never written would all be one page of zeros
	}
	return batches(budget, func(n int) {
		for range n {
			copy(dst, src)
		}
	})
}

// batches finds a count for which repeat lasts long enough to time, which also
// warms it up, and then times it until the budget is spent.
func batches(budget time.Duration, repeat func(n int)) spec.Timing {
	timed := func(n int) time.Duration {
		start := time.Now()
		repeat(n)
		return time.Since(start)
	}
	n := 1
	for min(timed(n), timed(n)) < budget/batchesInBudget { // twice, so that one stall does not end the search
		n *= 2
	}
	var samples []float64
	var spent time.Duration
	for spent < budget || len(samples) < minBatches {
		elapsed := timed(n)
		samples = append(samples, float64(elapsed)/float64(n))
		spent += elapsed
	}
	calls := int64(n) * int64(len(samples))
	return spec.Timing{Calls: calls, Median: spec.Median(samples), Mean: float64(spent) / float64(calls)}
}
