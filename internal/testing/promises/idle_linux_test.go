package promises

import (
	"context"
	"fmt"
	"math"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// An idleCall waits for a message from rank 1 that never comes.
type idleCall func(ctx context.Context, c *comm.Comm, tag int) error

var idleCalls = []struct {
	name string
	call idleCall
}{
	{"Recv", func(ctx context.Context, c *comm.Comm, tag int) error {
		_, err := comm.Recv[byte](ctx, c, nil, 1, tag)
		return err
	}},
	{"Probe", func(ctx context.Context, c *comm.Comm, tag int) error {
		_, err := comm.Probe(ctx, c, 1, tag)
		return err
	}},
	{"WaitAny", func(ctx context.Context, c *comm.Comm, tag int) error {
		_, _, err := comm.WaitAny(ctx, comm.Irecv[byte](c, nil, 1, tag))
		return err
	}},
}

// idle starts n goroutines in a call, with tags from 1.
func (r *rank) idle(n int, call idleCall) (stop func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	var started, running sync.WaitGroup
	started.Add(n)
	for i := range n {
		running.Go(func() {
			started.Done()
			fails(call(ctx, r.world, i+1), context.Canceled)
		})
	}
	started.Wait()
	return func() {
		cancel()
		running.Wait()
	}
}

// idleLoad is the percentage of a core that this process uses once it has
// settled. That shows only as a quiet spell, so it looks for the quietest. A
// spell is too long to fall between the ticks of a timer that fires each second.
// Settling is bounded by the CPU that it uses, which a busy machine does not stretch.
func idleLoad() float64 {
	const spell, quiet, settling = 1100 * time.Millisecond, 1, 2 * time.Second
	// Spells in a row cannot keep step with the looks for a deadlock, which list every waiting call.
	const inARow = 3
	load, start := math.Inf(1), time.Now()
	var used time.Duration
	for i := 0; load >= quiet && used < settling && time.Since(start) < hangLimit/2; i++ {
		if i%inARow == 0 {
			time.Sleep(stall)
			debug.FreeOSMemory() // or the runtime does it in the background
		}
		before := cpuTime()
		time.Sleep(spell)
		spent := cpuTime() - before
		load, used = min(load, 100*float64(spent)/float64(spell)), used+spent
	}
	return load
}

func reportIdleLoad(n int, call idleCall) func(*rank) {
	return func(r *rank) {
		if r.id == 0 {
			stop := r.idle(n, call)
			report(idleLoad(), "%core")
			stop()
		}
		r.barrier()
	}
}

func forEachCrowd(f func(name string, n int, call idleCall)) {
	for _, n := range []int{10_000, 100_000} {
		for _, c := range idleCalls {
			f(fmt.Sprintf("%s/%d", c.name, n), n, c.call)
		}
	}
}

func TestIdleGoroutinesUseNoCPU(t *testing.T) {
	if jobtest.Race {
		t.Skip("too much memory under the race detector")
	}
	busy(t)
	forEachCrowd(func(name string, n int, call idleCall) {
		t.Run(name, func(t *testing.T) {
			if n > 10_000 {
				jobtest.SkipUnlessThorough(t)
			} else {
				t.Parallel()
			}
			load := oneHost(2).run(t, reportIdleLoad(n, call))["%core"]
			t.Logf("%.2f%% of a core", load)
			if load >= 1 {
				t.Error("want under 1%")
			}
		})
	})
}

func BenchmarkIdleGoroutines(b *testing.B) {
	forEachCrowd(func(name string, n int, call idleCall) {
		b.Run(name, func(b *testing.B) { oneHost(2).benchmark(b, reportIdleLoad(n, call)) })
	})
}

func BenchmarkPingPongBesideIdleGoroutines(b *testing.B) {
	forEachCrowd(func(name string, n int, call idleCall) {
		b.Run(name, func(b *testing.B) {
			oneHost(2).benchmark(b, func(r *rank) {
				if r.id == 1 {
					r.echo()
					return
				}
				_, alone := r.pingPong()
				stop := r.idle(n, call)
				time.Sleep(stall)
				debug.FreeOSMemory()
				elapsed, cpu := r.pingPong()
				report(elapsed, "ns/trip")
				report(cpu, "cpu-ns/trip")
				report(cpu/alone, "cpu/alone")
				stop()
				ok(comm.Send[byte](r.ctx, r.world, nil, 1, 0))
			})
		})
	})
}

// pingPong returns the nanoseconds of a round trip to rank 1, elapsed and of this
// process's CPU. It takes the best of many spells, which is the least disturbed.
func (r *rank) pingPong() (elapsed, cpu float64) {
	const spell, spells, batch = 10 * time.Millisecond, 30, 20
	buf := make([]byte, small)
	elapsed, cpu = math.Inf(1), math.Inf(1)
	for range spells {
		trips, start, before := 0.0, time.Now(), cpuTime()
		for ; time.Since(start) < spell; trips += batch {
			for range batch {
				ok(comm.Send(r.ctx, r.world, buf, 1, 0))
				must(comm.Recv(r.ctx, r.world, buf, 1, 0))
			}
		}
		elapsed, cpu = min(elapsed, float64(time.Since(start))/trips), min(cpu, float64(cpuTime()-before)/trips)
	}
	return elapsed, cpu
}

// echo answers rank 0 until an empty message.
func (r *rank) echo() {
	buf := make([]byte, small)
	for must(comm.Recv(r.ctx, r.world, buf, 0, 0)).Count > 0 {
		ok(comm.Send(r.ctx, r.world, buf, 0, 0))
	}
}
