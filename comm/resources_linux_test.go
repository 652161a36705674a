package comm_test

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func oneHost(ranks int) transport {
	return transport{name: strconv.Itoa(ranks), layout: strings.Repeat("A", ranks), singleCopy: true}
}

// descriptors lists what this process has open whose description contains text.
func descriptors(text string) (paths []string) {
	for _, entry := range must(os.ReadDir("/proc/self/fd")) {
		path := "/proc/self/fd/" + entry.Name()
		if target, err := os.Readlink(path); err == nil && strings.Contains(target, text) {
			paths = append(paths, path)
		}
	}
	return paths
}

// openFiles counts this process's descriptors by their descriptions.
func openFiles() map[string]int {
	files := map[string]int{}
	for _, path := range descriptors("") {
		if target, err := os.Readlink(path); err == nil {
			files[target]++
		}
	}
	return files
}

func peakResidentBytes() int {
	status := must(os.ReadFile("/proc/self/status"))
	return must(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]))) << 10
}

func cpuTime() time.Duration {
	var usage unix.Rusage
	ok(unix.Getrusage(unix.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// exchange uses a link to every rank, and a board.
func exchange(r *rank) {
	ok(coll.Alltoall(r.ctx, r.c, r.buffer(3*r.large()), r.buffer(3*r.large())))
	r.relay(r.buffer(r.large()), 1)
}

func TestGoroutineRanksLeaveNoDescriptor(t *testing.T) {
	over(t, []transport{overTCP}, goroutines(tinySizes), exchange) // the runtime opens its own
	// A count would not do: the collector may close what earlier tests left, such as io.Copy's pipes.
	before := openFiles()
	over(t, transports, goroutines(tinySizes), exchange)
	for file, count := range openFiles() {
		if count > before[file] {
			t.Errorf("%s has %d descriptors, and had %d", file, count, before[file])
		}
	}
}

func TestCloseLeavesNoMappingDescriptorOrGoroutine(t *testing.T) {
	mappings := func() int { return strings.Count(string(must(os.ReadFile("/proc/self/maps"))), "memfd:") }
	over(t, []transport{singleCopy, chunks, sharedLanes, overTCP, twoHosts}, processes, func(r *rank) {
		exchange(r)
		check(r.via == overTCP || r.via == twoHosts && r.id == 2 || mappings() > 0, "no segment is mapped")
		ok(r.world.Close())
		equal(mappings(), 0)
		equal(len(descriptors("memfd:")), 0)
		check(len(descriptors("socket:")) <= 2, "more sockets are open than the two inherited from shmrun: %v", descriptors("socket:"))
		// These end with Main, and with the process.
		const session = "github.com/shmcomm/shmcomm/internal/job/session."
		ok(goleak.Find(goleak.IgnoreAnyFunction(session+"(*session).live.func1"), goleak.IgnoreAnyFunction(session+"(*launcher).serve.func2")))
	})
}

// sharedBytes is the memory that the kernel has given to the segment and the annex.
func sharedBytes() (total int) {
	for _, path := range descriptors("memfd:") {
		var file unix.Stat_t
		ok(unix.Stat(path, &file))
		total += int(file.Blocks) * 512
	}
	return total
}

func TestSharedMemoryGrowsOnlyWithRanks(t *testing.T) {
	sizes := []int{4, 20}
	if jobtest.Thorough() && !jobtest.Race {
		sizes = append(sizes, 160)
	}
	for _, size := range sizes {
		t.Run(strconv.Itoa(size), func(t *testing.T) {
			processes(t, oneHost(size), func(r *rank) {
				atStart := sharedBytes()
				block := 16 << 20 / (size * size) // all ranks together move 16 MiB
				dst, src := r.buffer(size*block), r.buffer(size*block)
				for to := range size {
					fill(src[to*block:][:block], r.id<<8+to)
				}
				ok(coll.Alltoall(r.ctx, r.c, dst, src))
				for from := range size {
					verify(dst[from*block:][:block], from<<8+r.id)
				}
				r.relay(src, 1)
				ok(coll.Barrier(r.ctx, r.c))
				equal(sharedBytes(), atStart)
				check(size<<20 < atStart && atStart < size*3<<20, "%d ranks share %d bytes", size, atStart)
			})
		})
	}
}

func TestFloodOfALateReceiverStaysBounded(t *testing.T) {
	over(t, some(t, []transport{singleCopy, overTCP}), processes, func(r *rank) {
		count, buf := 2_000_000, make([]int32, 256)
		if jobtest.Thinning() > 1 || r.via == overTCP {
			count = 100_000 // still past the budget
		}
		if r.id == 1 {
			ok(comm.Send(r.ctx, r.c, buf, 0, 1))
			ok(comm.Send(r.ctx, r.c, buf, 0, 2))
			// The receiver starts only once a send has had to wait for it.
			late := time.AfterFunc(time.Hour, func() { r.signal(0) })
			for n, signalled := 0, false; n < count; n++ {
				buf[0], buf[255] = int32(n), int32(n)
				if !signalled && n%100 == 0 {
					if signalled = !late.Stop(); !signalled {
						late.Reset(100 * time.Millisecond)
					}
				}
				ok(comm.Send(r.ctx, r.c, buf, 0, 0))
			}
		} else if r.id == 0 {
			r.await(1)
			must(comm.Recv(r.ctx, r.c, buf, 1, 2))
			must(comm.Recv(r.ctx, r.c, buf, 1, 1))
			for n := range int32(count) {
				must(comm.Recv(r.ctx, r.c, buf, 1, comm.AnyTag))
				equal([2]int32{buf[0], buf[255]}, [2]int32{n, n})
			}
		}
		check(jobtest.Race || peakResidentBytes() < 256<<20, "rank %d grew to %d MiB", r.id, peakResidentBytes()>>20)
	})
}

func TestWaitersSleep(t *testing.T) {
	const nap = 2 * time.Second
	for _, threads := range []string{"1", "2"} {
		for _, via := range []transport{oneHost(3), twoHosts} {
			t.Run(fmt.Sprintf("%s-ranks-%s-threads", via.layout, threads), func(t *testing.T) {
				t.Parallel()
				processesWith("-x", "GOMAXPROCS="+threads)(t, via, func(r *rank) {
					ok(coll.Barrier(r.ctx, r.c))
					if r.id == 0 {
						time.Sleep(nap)
						r.send(small, 1, 1)
						r.recv(small, 1, 2)
						r.recv(small, 2, 2)
						ok(coll.Barrier(r.ctx, r.c))
						return
					}
					// The barrier cannot end unless this goroutine and the collector run during the wait.
					before, used := cpuTime(), time.Duration(0)
					other := background(func() error {
						time.Sleep(nap * 9 / 10)
						used = cpuTime() - before
						runtime.GC()
						return comm.Send(r.ctx, r.c, r.message(small, 2), 0, 2)
					})
					if r.id == 1 {
						r.recv(small, 0, 1)
					}
					ok(coll.Barrier(r.ctx, r.c))
					ok(other())
					check(jobtest.Race || used < nap/100, "rank %d used %v of CPU while it waited", r.id, used)
				})
			})
		}
	}
}

// onCPUs runs start with this thread, and so any process that it starts, confined to n CPUs.
func onCPUs(n int, start func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, few unix.CPUSet
	ok(unix.SchedGetaffinity(0, &all))
	for cpu := 0; few.Count() < min(n, all.Count()); cpu++ {
		if all.IsSet(cpu) {
			few.Set(cpu)
		}
	}
	ok(unix.SchedSetaffinity(0, &few))
	defer func() { ok(unix.SchedSetaffinity(0, &all)) }()
	start()
}

// A rank that spun away its time slice would use a millisecond or more of CPU
// for each barrier. Its own CPU time shows that, however busy the machine is.
func TestCrowdedRanksKeepMoving(t *testing.T) {
	barriers := func(r *rank) {
		const most = 300 * time.Microsecond
		count := jobtest.Rounds(150, 2000)
		ok(coll.Barrier(r.ctx, r.c))
		before := cpuTime()
		for range count {
			ok(coll.Barrier(r.ctx, r.c))
		}
		each := must(coll.AllreduceValue(r.ctx, r.c, cpuTime()-before, coll.Sum)) / time.Duration(count*r.c.Size())
		check(jobtest.Race || each < most, "a rank uses %v of CPU for each barrier", each)
	}
	for _, cpus := range []int{1, 2} {
		for _, busy := range []bool{false, true} {
			t.Run(fmt.Sprintf("%d-cpus-busy-%t", cpus, busy), func(t *testing.T) {
				if isRank {
					processes(t, transport{}, barriers)
				}
				needsShmrun(t)
				jobtest.Shmrun(t) // built on all the CPUs
				onCPUs(cpus, func() {
					if busy {
						jobtest.Launcher(t, "sh", "-c", "while :; do :; done").Start()
					}
					processes(t, oneHost(8*cpus), barriers)
				})
			})
		}
	}
}

func TestHugeMessages(t *testing.T) {
	if os.Getenv("SHMCOMM_TEST_HUGE") == "" {
		t.Skip("needs 9 GiB of memory; set SHMCOMM_TEST_HUGE=1")
	}
	over(t, transports[:5], processes, func(r *rank) {
		if r.id == 2 {
			return
		}
		buf := r.buffer(1<<32 + 1)
		for tag, size := range []int{1<<31 + 1, 1<<32 + 1} {
			if r.id == 1 {
				ok(comm.Send(r.ctx, r.c, fill(buf[:size], tag), 0, tag))
				continue
			}
			equal(must(comm.Recv(r.ctx, r.c, buf, 1, tag)).Count, size)
			verify(buf[:size], tag)
		}
	})
	t.Run("gather", func(t *testing.T) {
		over(t, []transport{twoHosts}, processes, func(r *rank) {
			const block = 1<<31/3 + 1
			var dst []byte
			if r.id == 0 {
				dst = r.buffer(3 * block)
			}
			ok(coll.Gather(r.ctx, r.c, dst, r.message(block, r.id), 0))
			for from := range len(dst) / block {
				verify(dst[from*block:][:block], from)
			}
		})
	})
}
