package comm_test

import (
	"context"
	"runtime"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func TestSmallSendsNeedNoReceiveWithinTheBudget(t *testing.T) {
	const size, overhead = 4096, 256
	count := 64 << 20 / (size + overhead)
	if work(10) < 10 {
		count /= 32
	}
	over(t, []transport{chunks, sharedLanes, overTCP}, goroutines(engine.DefaultSizes), func(r *rank) {
		buf := r.buffer(size)
		for range 2 { // the second time needs the budget back
			if r.id == 1 {
				for tag := range count {
					ok(comm.Send(r.ctx, r.c, fill(buf, tag), 0, tag))
				}
			}
			ok(coll.Barrier(r.ctx, r.c))
			for tag := count - 1; tag >= 0 && r.id == 0; tag-- {
				must(comm.Recv(r.ctx, r.c, buf, 1, tag))
				verify(buf, tag)
			}
			ok(coll.Barrier(r.ctx, r.c))
		}
	})
}

func TestFullBudgetHoldsUpOnlySends(t *testing.T) {
	over(t, transports, goroutines(tinySizes), func(r *rank) {
		r.ctx = context.WithoutCancel(r.ctx)
		count := tinySizes.Credits / small // their overhead takes them far past it
		src := r.message(small, 0)
		var last comm.Request
		for range count {
			last = comm.Isend(r.c, src, r.next(), 0)
		}
		fails(errOf(last.Wait(r.within(moment))), context.DeadlineExceeded)

		equal(must(coll.AllreduceValue(r.ctx, r.c, 1, coll.Sum)), 3)
		ok(coll.Bcast(r.ctx, r.c, r.buffer(r.large()), 0))
		overtaking := r.isend(small, r.next(), 1)
		must(comm.Recv(r.ctx, r.c, r.buffer(small), r.previous(), 1))
		must(overtaking.Wait(r.ctx))

		if r.id == 0 {
			r.await(1)
			r.await(2)
			r.c.Abort(errDeliberate)
		} else {
			r.signal(0)
		}
		fails(errOf(last.Wait(r.ctx)), comm.ErrAborted)
	})
}

func TestAllocGivesZeroedMemoryUntilFree(t *testing.T) {
	atFullSize(t, func(r *rank) {
		for _, size := range []int{0, 1, 4097, 5 << 20, 4097} {
			buf := must(comm.Alloc[byte](r.c, size))
			equal(len(buf), size)
			untouched(buf)
			// One rank in three has ordinary memory, so every mix occurs.
			src, dst := buf, must(comm.Alloc[byte](r.c, size))
			if r.id == 0 {
				src, dst = make([]byte, size), make([]byte, size)
			}
			must(comm.Sendrecv(r.ctx, r.c, dst[size/3:], r.previous(), fill(src[size/3:], size), r.next(), 0))
			verify(dst[size/3:], size)
			untouched(dst[:size/3])
			ok(comm.Free(r.side, buf))
		}

		kept := must(comm.Alloc[particle](r.c, 1000))
		equal(len(kept), 1000)
		kept[999].charge = 5
		fails(comm.Free(r.c, kept[1:]), comm.ErrInvalid)
		fails(comm.Free(r.c, make([]int, 10)), comm.ErrInvalid)
		fails(errOf(comm.Alloc[string](r.c, 1)), comm.ErrInvalid, "pointers")
		fails(errOf(comm.Alloc[int](r.c, -1)), comm.ErrInvalid)
		fails(errOf(comm.Alloc[[1 << 20]int](r.c, 1<<30*(1<<14))), comm.ErrInvalid)
		equal(len(must(comm.Alloc[struct{}](r.c, 3))), 3)

		ok(r.world.Close())
		equal(kept[999].charge, 5)
		ok(comm.Free(r.c, kept[:0]))
		fails(comm.Free(r.c, kept), comm.ErrInvalid, "already free")
	})
}

// runsWithoutAllocating reports whether each rank of c has a batch of runs with
// no allocation at all. Queues and the runtime's pools may grow in the first few.
func runsWithoutAllocating(c *comm.Comm, run func()) bool {
	const batch, batches = 200, 20
	clean := false
	for range batches {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for range batch {
			run()
		}
		runtime.ReadMemStats(&after)
		clean = clean || after.Mallocs == before.Mallocs
		if must(coll.AllreduceValue(context.Background(), c, clean, coll.LAnd)) {
			return true
		}
	}
	return clean
}

// Each rank is a process, so that it counts only its own allocations.
func TestNoAllocationOnReusedBuffers(t *testing.T) {
	if jobtest.Race {
		t.Skip("the race detector allocates")
	}
	t.Setenv("SHMCOMM_ENCRYPT", "off") // crypto/tls allocates
	// Idle ranks stay to the end, since hearing of a departure allocates.
	together := func(t *testing.T, via transport, f func(*rank)) {
		processes(t, via, func(r *rank) {
			ok(coll.Barrier(r.ctx, r.world))
			f(r)
			ok(coll.Barrier(r.ctx, r.world))
		})
	}
	over(t, some(t, transports), together, func(r *rank) {
		pair := must(r.c.Split(r.ctx, r.id/2, 0))
		if r.id == 2 {
			return
		}
		peer := 1 - r.id
		for _, size := range []int{small, 4096, r.large()} {
			dst, src := r.buffer(size), r.buffer(size)
			for _, call := range []struct {
				name string
				run  func()
			}{
				{"Send and Recv", func() {
					for turn := range 2 {
						if turn == r.id {
							ok(comm.Send(r.ctx, r.c, src, peer, 0))
						} else {
							must(comm.Recv(r.ctx, r.c, dst, peer, 0))
						}
					}
				}},
				{"Sendrecv", func() { must(comm.Sendrecv(r.ctx, r.c, dst, peer, src, peer, 0)) }},
				{"WaitAll", func() { ok(comm.WaitAll(r.ctx, comm.Irecv(r.c, dst, peer, 0), comm.Isend(r.c, src, peer, 0))) }},
				{"Probe, WaitAny and Wait", func() {
					send := comm.Isend(r.c, src, peer, 0)
					must(comm.Probe(r.ctx, r.c, peer, 0))
					ok(errOf3(comm.WaitAny(r.ctx, comm.Irecv(r.c, dst, comm.AnySource, comm.AnyTag))))
					must(send.Wait(r.ctx))
				}},
				{"SendValue and RecvValue", func() {
					ok(comm.SendValue(r.ctx, r.c, float64(size), peer, 0))
					ok(errOf3(comm.RecvValue[float64](r.ctx, r.c, peer, 0)))
				}},
			} {
				check(runsWithoutAllocating(pair, call.run), "%s of %d bytes allocates", call.name, size)
			}
		}
	})
}
