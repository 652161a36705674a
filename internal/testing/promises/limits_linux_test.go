package promises

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// A communicator of 16 ranks takes some 16 MiB of the file that they share, so
// the limit stops a leak of one in each round before the last.
func TestCommunicatorsComeAndGoForEverUnderAFileSizeLimit(t *testing.T) {
	busy(t)
	const block = 512
	rounds, limit := jobtest.Rounds(20, 400), jobtest.Rounds(256, 1024)*mib
	for name, f := range map[string]func(r *rank, rounds int){
		"dup": dupAndClose, "rotating": splitRotating, "cancelled": splitCancelled, "refused": splitRefused,
	} {
		t.Run(name, func(t *testing.T) {
			if name != "dup" {
				jobtest.SkipUnlessThorough(t)
			}
			processes{layout: strings.Repeat("A", 16), ulimit: fmt.Sprint("-f ", limit/block)}.run(t, func(r *rank) {
				f(r, rounds)
				dupAndClose(r, 1)
			})
		})
	}
}

// useAndClose would notice memory that another communicator still uses, or left dirty.
func (r *rank) useAndClose(c *comm.Comm, round int) {
	if c != nil {
		sum := must(coll.AllreduceValue(r.ctx, c, round, coll.Sum))
		check(sum == round*c.Size(), "the sum in round %d is %d", round, sum)
		ok(c.Close())
	}
}

func dupAndClose(r *rank, rounds int) {
	for round := range rounds {
		r.useAndClose(must(r.world.Dup(r.ctx)), round)
	}
}

// splitRotating changes both who comes first in the order and who is the lowest member.
func splitRotating(r *rank, rounds int) {
	for round := range rounds {
		color := 0
		if r.id < round%7 {
			color = -1
		}
		r.useAndClose(must(r.world.Split(r.ctx, color, (r.id+round)%r.world.Size())), round)
	}
}

// splitCancelled has each rank in turn give up, at moments spread over the time that a split takes.
func splitCancelled(r *rank, rounds int) {
	for round := range rounds {
		start := time.Now()
		parent, ctx := r.dup(), r.ctx
		if r.id == round%r.world.Size() {
			ctx = r.within(time.Since(start) * time.Duration(round%11) / 10)
		}
		c, err := parent.Split(ctx, 0, 0)
		check(err == nil || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, comm.ErrAborted), "round %d: %v", round, err)
		ok(c.Close())
		r.barrier()
		ok(parent.Close())
	}
}

// splitRefused has the last rank hold as many communicators as it may.
func splitRefused(r *rank, rounds int) {
	alone := must(r.world.Split(r.ctx, r.id, 0))
	for r.id == r.world.Size()-1 {
		c, err := alone.Dup(r.ctx)
		if err != nil {
			break
		}
		defer c.Close()
	}
	for range rounds {
		_, err := r.world.Split(r.ctx, 0, 0)
		fails(err, comm.ErrInvalid, "16384")
	}
}

func TestAllocBufferThatAPeerCannotMapIsCopied(t *testing.T) {
	if jobtest.Race {
		t.Skip("the race detector cannot run under a limit on address space")
	}
	busy(t)
	const allocated, headroom, size = 256 * mib, 192 * mib, mib
	for _, via := range transports[:2] {
		t.Run(via.name, func(t *testing.T) {
			if via.name == "chunks" {
				jobtest.SkipUnlessThorough(t)
			}
			// Otherwise each new thread of a binary with cgo reserves 64 MiB of the headroom.
			p := processes{layout: "AAA", env: append([]string{"MALLOC_ARENA_MAX=1"}, via.env...)}
			p.run(t, func(r *rank) {
				buf := make([]byte, size)
				if r.id == 0 {
					buf = must(comm.Alloc[byte](r.world, allocated))[allocated-size:]
				} else if r.id == 1 {
					setLimit(unix.RLIMIT_AS, statusBytes("VmSize")+headroom)
				}
				r.barrier()
				fillOnRank0 := func(tag int) {
					clear(buf)
					if r.id == 0 {
						copy(buf, message(size, tag))
					}
				}

				fillOnRank0(1)
				ok(coll.Bcast(r.ctx, r.world, buf, 0))
				check(bytes.Equal(buf, message(size, 1)), "Bcast gave the wrong data")
				fillOnRank0(2)
				ok(coll.Allreduce(r.ctx, r.world, buf, buf, coll.Sum))
				check(bytes.Equal(buf, message(size, 2)), "Allreduce gave the wrong data")
				fillOnRank0(3)
				if r.id == 0 {
					ok(comm.Send(r.ctx, r.world, buf, 1, 3))
					verify(must(comm.Recv(r.ctx, r.world, buf, 1, 4)), buf, size, 4)
				} else if r.id == 1 {
					r.recv(r.world, size, 0, 3)
					r.send(r.world, size, 0, 4)
				}
			})
		})
	}
}
