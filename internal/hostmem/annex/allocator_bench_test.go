package annex

import (
	"fmt"
	"os"
	"testing"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// untouchedStore leaves its pages alone, so only the allocator's own work is timed.
type untouchedStore struct{ Heap }

func (*untouchedStore) Discard([]byte) error { return nil }

// BenchmarkFragmented allocates buffers, frees every other one, allocates some
// that fit none of the holes, and frees everything.
func BenchmarkFragmented(b *testing.B) {
	page := os.Getpagesize()
	for _, n := range []int{25_000, 250_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			a, _ := newAllocator(new(untouchedStore))
			buffers := make([]uintptr, n)
			for b.Loop() {
				for i := range buffers {
					buffers[i] = sys.Address(mustAlloc(a, page))
				}
				for i := 0; i < n; i += 2 {
					a.Free(buffers[i])
				}
				for range n / 10 {
					a.Free(sys.Address(mustAlloc(a, 2*page)))
				}
				for i := 1; i < n; i += 2 {
					a.Free(buffers[i])
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/buffer")
		})
	}
}
