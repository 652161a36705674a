package promises

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/comm"
)

func BenchmarkSmallCallBesideALargeRecv(b *testing.B) {
	const total = 1920 * mib
	for _, via := range transports {
		for _, size := range []int{64 * mib, 640 * mib} {
			b.Run(fmt.Sprintf("%s/%dMiB", via.name, size/mib), func(b *testing.B) {
				via.benchmark(b, func(r *rank) {
					buf := message(size, 0)
					r.barrier()
					if r.id == 1 {
						r.recv(r.world, small, 0, 0)
						for range total / size {
							ok(comm.Send(r.ctx, r.world, buf, 0, 0))
						}
						r.barrier()
						return
					}
					alone := r.timeSmallCalls(func(calls int) bool { return calls < 100 })
					var finished atomic.Bool
					r.send(r.world, small, 1, 0)
					start := time.Now()
					go func() {
						for range total / size {
							must(comm.Recv(r.ctx, r.world, buf, 1, 0))
						}
						finished.Store(true)
					}()
					beside := r.timeSmallCalls(func(calls int) bool { return calls == 0 || !finished.Load() })
					report(total/1e9/time.Since(start).Seconds(), "GB/s")
					report(alone[len(alone)/2], "alone-µs")
					report(beside[len(beside)/2], "median-µs")
					report(beside[len(beside)*99/100], "p99-µs")
					r.barrier()
				})
			})
		}
	}
}

// timeSmallCalls returns their microseconds, sorted. It sleeps between them, so
// that each comes at a random moment and the transfer keeps its CPUs.
func (r *rank) timeSmallCalls(more func(calls int) bool) (times []float64) {
	for more(len(times)) {
		time.Sleep(100 * time.Microsecond)
		start := time.Now()
		_, _, err := comm.TryProbe(r.world, 1, 1)
		times = append(times, float64(time.Since(start))/float64(time.Microsecond))
		ok(err)
	}
	slices.Sort(times)
	return times
}
