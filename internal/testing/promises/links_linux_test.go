package promises

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// countSockets counts each once, though one whose handshake is just ending has two descriptors.
func countSockets() int {
	inodes := map[uint64]bool{}
	for _, fd := range sockets() {
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) == nil {
			inodes[stat.Ino] = true
		}
	}
	return len(inodes)
}

// It counts the whole process's sockets, so it cannot run in parallel.
func TestSocketsGrowWithThePeersUsed(t *testing.T) {
	waitForAnyone := func(r *rank, c *comm.Comm) {
		_, err := comm.Recv[byte](r.within(stall), c, nil, comm.AnySource, 0)
		fails(err, context.DeadlineExceeded)
	}
	for _, size := range []int{32, 250} {
		// A listener and a ring; and a link each way for each power of two, with some to spare.
		ring, logarithmic := 3, 3+3*bits.Len(uint(size-1))
		for _, test := range []struct {
			name string
			most int
			call func(*rank)
		}{
			{"try-probe", ring, func(r *rank) {
				_, _, err := comm.TryProbe(r.world, comm.AnySource, 0)
				ok(err)
			}},
			{"wildcard", ring, func(r *rank) { waitForAnyone(r, r.world) }},
			{"derived-wildcard", logarithmic, func(r *rank) { waitForAnyone(r, r.dup()) }},
			{"timed-out-collective", logarithmic, func(r *rank) {
				if r.id != size/2 {
					err := coll.Barrier(r.within(stall), r.world)
					check(errors.Is(err, context.DeadlineExceeded) || errors.Is(err, comm.ErrAborted), "Barrier = %v", err)
				}
			}},
		} {
			t.Run(fmt.Sprintf("%d/%s", size, test.name), func(t *testing.T) {
				if size > 32 || test.name == "derived-wildcard" {
					jobtest.SkipUnlessThorough(t)
				}
				needsDescriptors(t, size*(logarithmic+8))
				before, open := countSockets(), 0
				asGoroutines(t, hosts(size), func(r *rank) {
					test.call(r)
					r.announce("called")
					if r.id == 0 {
						r.await("called", r.everyone()...)
						time.Sleep(stall) // dialling goes on in the background
						open = countSockets() - before
						r.announce("counted")
					}
					r.await("counted", 0)
				})
				t.Logf("%.1f sockets a rank", float64(open)/float64(size))
				if open > test.most*size {
					t.Errorf("want at most %d", test.most)
				}
			})
		}
	}
}
