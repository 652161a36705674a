package comm_test

import (
	"context"
	"slices"
	"strconv"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
)

func TestWaitEachYieldsInTheOrderOfFinishing(t *testing.T) {
	everywhere(t, func(r *rank) {
		order, sizes := []int{3, 0, 4, 1, 2}, r.smallAndLarge()
		var buffers [][]byte
		var requests []comm.Request
		for tag := range order {
			buffers = append(buffers, r.buffer(sizes[tag%2]))
			requests = append(requests, comm.Irecv(r.c, buffers[tag], r.id, tag))
		}
		requests = append(requests, comm.Request{}, requests[0])
		var got []int
		r.send(sizes[order[0]%2], r.id, order[0])
		for done := range comm.WaitEach(r.ctx, requests...) {
			tag := done.Index % (len(order) + 1) // either copy of a request may stand for it
			equal(must(done.Status, done.Err), comm.Status{Source: r.id, Tag: tag, Count: sizes[tag%2]})
			verify(buffers[tag], tag)
			if got = append(got, tag); len(got) < len(order) {
				r.send(sizes[order[len(got)]%2], r.id, order[len(got)])
			}
		}
		check(slices.Equal(got, order), "got %v, want %v", got, order)
	})
}

func TestWaitEachLeavesTheRestPending(t *testing.T) {
	everywhere(t, func(r *rank) {
		var requests []comm.Request
		for tag, size := range []int{1, small, small, small} {
			requests = append(requests, comm.Irecv(r.c, r.buffer(size), r.previous(), tag))
		}
		requests = append(requests, comm.Irecv[byte](nil, nil, 0, 0))
		early := slices.Collect(comm.WaitEach(r.within(0), requests...))
		check(len(early) == 2 && early[0].Index == 4 && early[1].Index == -1, "got %+v", early)
		equal(fails(early[0].Err, comm.ErrInvalid).Op, "comm.Irecv")
		equal(fails(early[1].Err, context.DeadlineExceeded).Op, "comm.WaitEach")

		ok(coll.Barrier(r.ctx, r.side))
		for tag := range 4 {
			r.send(small, r.next(), tag)
		}
		for done := range comm.WaitEach(r.ctx, requests...) {
			equal(done.Index, 0)
			equal(fails(done.Err, comm.ErrTruncated).Op, "comm.Irecv")
			break
		}
		var rest []int
		for done := range comm.WaitEach(r.ctx, requests...) {
			ok(done.Err)
			rest = append(rest, done.Index)
			ok(comm.WaitAll(r.ctx, requests[2])) // so it is not yielded
		}
		check(slices.Equal(rest, []int{1, 3}), "got %v", rest)
	})
}

func TestWaitEachHearsOfAPeerThatCloses(t *testing.T) {
	everywhere(t, func(r *rank) {
		c := must(r.c.Dup(r.ctx))
		if r.id == 0 {
			results := slices.Collect(comm.WaitEach(r.ctx, comm.Irecv(c, r.buffer(small), 1, 0), comm.Issend(c, r.buffer(small), 1, 0)))
			equal(len(results), 2)
			for _, done := range results {
				equal(fails(done.Err, comm.ErrPeerGone).Op, []string{"comm.Irecv", "comm.Issend"}[done.Index])
			}
		}
		ok(c.Close())
		ok(coll.Barrier(r.ctx, r.side))
	})
}

// BenchmarkWaitEach gives the time for each request, which should not grow with their number.
func BenchmarkWaitEach(b *testing.B) {
	for _, n := range []int{100, 10_000} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			run(1, func(ctx context.Context, c *comm.Comm) error {
				requests := make([]comm.Request, n)
				for b.Loop() {
					for tag := range requests {
						requests[tag] = comm.Irecv[byte](c, nil, 0, tag)
					}
					ok(comm.Send[byte](ctx, c, nil, 0, n-1))
					for done := range comm.WaitEach(ctx, requests...) {
						ok(done.Err)
						if done.Index > 0 {
							ok(comm.Send[byte](ctx, c, nil, 0, done.Index-1))
						}
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/request")
				return nil
			})
		})
	}
}
