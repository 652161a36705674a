//go:build race

package promises

import (
	"fmt"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/hierarchy"
	"github.com/shmcomm/shmcomm/internal/sys"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
	"github.com/shmcomm/shmcomm/rma"
)

func atEverySize(t *testing.T, f func(t *testing.T, layout string, size int)) {
	for _, layout := range []string{"AA", "AB"} {
		for _, size := range []int{8, 4 << 10, 1 << 20} {
			t.Run(fmt.Sprintf("%s/%d", layout, size), func(t *testing.T) { f(t, layout, size) })
		}
	}
}

// isReported runs f in a child, since a report fails the test that causes it.
func isReported(t *testing.T, layout, culprit string, f func(*rank)) {
	if isChild {
		asGoroutines(t, layout, f)
		return
	}
	needsProcesses(t)
	child := jobtest.Launcher(t, jobtest.Self(), only(t)...)
	child.Env = append(child.Env, envChild+"=1", "GORACE=atexit_sleep_ms=0")
	result := child.Run()
	if result.Code == 0 || !strings.Contains(result.Stderr, "DATA RACE") || !strings.Contains(result.Stderr, culprit) {
		t.Errorf("exit code %d; want a race in %s\n%v", result.Code, culprit, result)
	}
}

//go:noinline
func writeLastByte(buf []byte) { buf[len(buf)-1]++ }

//go:noinline
func readLastByte(buf []byte) byte { return buf[len(buf)-1] }

// The peer acts only after the misuse, so the transfer itself races with nothing.
func TestWritingAPendingIsendsBufferIsReportedAsARace(t *testing.T) {
	atEverySize(t, func(t *testing.T, layout string, size int) {
		isReported(t, layout, "writeLastByte", func(r *rank) {
			buf := make([]byte, size)
			r.barrier()
			if r.id == 0 {
				send := comm.Isend(r.world, buf, 1, 0)
				writeLastByte(buf)
				r.barrier()
				must(send.Wait(r.ctx))
			} else {
				r.barrier()
				must(comm.Recv(r.ctx, r.world, buf, 0, 0))
			}
		})
	})
}

func TestReadingAPendingIrecvsBufferIsReportedAsARace(t *testing.T) {
	atEverySize(t, func(t *testing.T, layout string, size int) {
		isReported(t, layout, "readLastByte", func(r *rank) {
			buf := make([]byte, size)
			r.barrier()
			if r.id == 0 {
				receive := comm.Irecv(r.world, buf, 1, 0)
				readLastByte(buf)
				r.barrier()
				must(receive.Wait(r.ctx))
			} else {
				r.barrier()
				r.send(r.world, size, 0, 0)
			}
		})
	})
}

// The detector drops a race whose first access has left its history, which a
// busy goroutine soon fills.
func TestMisuseIsReportedAmidLongWork(t *testing.T) {
	work := func() {
		scratch := make([]byte, 1<<20)
		for i := range scratch {
			writeLastByte(scratch[:i+1])
		}
	}
	atEverySize(t, func(t *testing.T, layout string, size int) {
		isReported(t, layout, "readLastByte", func(r *rank) {
			buf := make([]byte, size)
			if r.id == 0 {
				receive := comm.Irecv(r.world, buf, 1, 0)
				work()
				readLastByte(buf)
				work()
				r.barrier()
				must(receive.Wait(r.ctx))
			} else {
				r.barrier()
				r.send(r.world, size, 0, 0)
			}
		})
	})
}

func TestCorrectUseOfBuffersIsNoRace(t *testing.T) {
	finishers := []func(*rank, comm.Request){
		func(r *rank, request comm.Request) { must(request.Wait(r.ctx)) },
		func(r *rank, request comm.Request) { ok(comm.WaitAll(r.ctx, request)) },
		func(r *rank, request comm.Request) {
			_, _, err := comm.WaitAny(r.ctx, request)
			ok(err)
		},
		func(r *rank, request comm.Request) {
			r.until("a request", func() bool {
				_, done, err := request.Test()
				return must(done, err)
			})
		},
		func(r *rank, request comm.Request) {
			ok(background(func() error { return comm.WaitAll(r.ctx, request) })())
		},
	}
	atEverySize(t, func(t *testing.T, layout string, size int) {
		asGoroutines(t, layout, func(r *rank) {
			src, dst, peer := make([]byte, size), make([]byte, size), 1-r.id
			for tag, finish := range finishers {
				copy(src, message(size, tag))
				receive, send := comm.Irecv(r.world, dst, peer, tag), comm.Isend(r.world, src, peer, tag)
				readLastByte(src) // a send only reads it too
				finish(r, send)
				writeLastByte(src)
				finish(r, receive)
				verify(comm.Status{Tag: tag, Count: size}, dst, size, tag)
			}
			unmatched := comm.Irecv(r.world, dst, peer, len(finishers))
			unmatched.Cancel()
			_, err := unmatched.Wait(r.ctx)
			check(err != nil, "a cancelled receive succeeded")
			writeLastByte(dst)
			r.barrier()
		})
	})
}

func TestUsingAPendingCollectivesBufferIsReportedAsARace(t *testing.T) {
	atEverySize(t, func(t *testing.T, layout string, size int) {
		isReported(t, layout, "writeLastByte", func(r *rank) {
			dst, src := make([]byte, size), make([]byte, size)
			request := coll.Iallreduce(r.world, dst, src, coll.Sum)
			writeLastByte(src)
			must(request.Wait(r.ctx))
		})
	})
}

func TestEveryKindOfPendingCollectiveGuardsBothBuffers(t *testing.T) {
	for name, start := range map[string]func(c *comm.Comm, dst, src []byte) comm.Request{
		"Ireduce": func(c *comm.Comm, dst, src []byte) comm.Request { return coll.Ireduce(c, dst, src, coll.Sum, 0) },
		"IreduceScatter": func(c *comm.Comm, dst, src []byte) comm.Request {
			return coll.IreduceScatter(c, dst[len(dst)/2:], src, coll.Sum)
		},
		"Iallgather": func(c *comm.Comm, dst, src []byte) comm.Request { return coll.Iallgather(c, dst, src[len(src)/2:]) },
		"Ialltoall":  coll.Ialltoall[byte],
	} {
		for culprit, misuse := range map[string]func(dst, src []byte){
			"readLastByte":  func(dst, _ []byte) { readLastByte(dst) },
			"writeLastByte": func(_, src []byte) { writeLastByte(src) },
		} {
			t.Run(name+"/"+culprit, func(t *testing.T) {
				isReported(t, "AA", culprit, func(r *rank) {
					dst, src := make([]byte, 8), make([]byte, 8)
					request := start(r.world, dst, src)
					if r.id == 0 {
						misuse(dst, src)
					}
					must(request.Wait(r.ctx))
				})
			})
		}
	}
}

// readUnordered has rank 1 see rank 0's write to buf. Any call of theirs might order the two
// by chance, so rank 1 makes none from before the write, and rank 0 none after it.
func readUnordered(t *testing.T, layout string, open func(*rank) (buf []byte, write func())) {
	idle, written, seen := make(chan struct{}), make(chan struct{}), make(chan struct{})
	isReported(t, layout, "readLastByte", func(r *rank) {
		buf, write := open(r)
		if r.id == 0 {
			<-idle
			write()
			sys.RaceCloseUnseen(written) // the detector may miss a read at the very moment of the write
			<-seen
			return
		}
		close(idle)
		<-written
		readLastByte(buf)
		close(seen)
	})
}

func TestAnUnorderedUseOfAWindowIsReportedAsARace(t *testing.T) {
	atEverySize(t, func(t *testing.T, layout string, size int) {
		readUnordered(t, layout, func(r *rank) ([]byte, func()) {
			w := must(rma.New[byte](r.ctx, r.world, size))
			return w.Local(), func() { ok(w.Put(r.ctx, message(size, 0), 1, 0)) }
		})
	})
}

func TestAnUnorderedUseOfASharedArrayIsReportedAsARace(t *testing.T) {
	readUnordered(t, "AA", func(r *rank) ([]byte, func()) {
		s := must(hierarchy.Share[byte](r.ctx, r.world, 100, nil))
		return s.Data, func() { writeLastByte(s.Data) }
	})
}
