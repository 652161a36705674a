package comm_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/rma"
)

// A receiver's ways to meet a lost message: after its sender has gone, or already matched with it.
func TestLostMessageFailsItsOwnReceive(t *testing.T) {
	goings := map[string]func(world, c *comm.Comm){
		"leaves": func(world, _ *comm.Comm) { ok(world.Close()) },
		"dies":   func(world, _ *comm.Comm) { commtest.Kill(world) },
		"closes": func(_, c *comm.Comm) { ok(c.Close()) },
	}
	for name, goes := range goings {
		for _, layout := range []string{"AA", "AB"} {
			for _, from := range []int{1, comm.AnySource} {
				t.Run(fmt.Sprint(name, "/", layout, "/", from), func(t *testing.T) {
					defer failOnPanic(t)
					errs := commtest.Try(t, layout, func(ctx context.Context, world *comm.Comm) error {
						c := must(world.Dup(ctx))
						if world.Rank() == 1 {
							comm.Isend(c, make([]byte, 1<<20), 0, 7)
							ok(comm.Send(ctx, c, []byte{1}, 0, 7))
							ok(coll.Barrier(ctx, world))
							goes(world, c)
							return nil
						}
						_ = coll.Barrier(ctx, world) // a death may overtake it
						fails(errOf(comm.Probe(ctx, c, 1, 9)), comm.ErrPeerGone)
						buf := make([]byte, 1<<20)
						equal(fails(errOf(comm.Recv(ctx, c, buf, from, 7)), comm.ErrPeerGone, "rank 1", "tag 7").Peer, 1)
						untouched(buf)
						equal(must(comm.Recv(ctx, c, buf, from, 7)).Count, 1)
						return nil
					})
					ok(errs[0])
				})
			}
		}
	}
}

// The receive runs while the sender closes, so it meets every step of that.
func TestReceiveNeverSkipsAMessageThatCloseCutsOff(t *testing.T) {
	everywhere(t, func(r *rank) {
		src, dst := r.message(r.large(), 0), r.buffer(r.large())
		for range work(20) {
			c := must(r.c.Dup(r.ctx))
			if r.id == 1 {
				comm.Isend(c, src, 0, 0)
				ok(comm.Send(r.ctx, c, []byte{1}, 0, 0))
				r.signal(0)
			} else if r.id == 0 {
				r.await(1)
				if status, err := comm.Recv(r.ctx, c, dst, 1, 0); err != nil {
					fails(err, comm.ErrPeerGone)
				} else {
					equal(status.Count, len(src))
				}
			}
			ok(c.Close())
		}
	})
}

func TestCancelledSendLeavesNoGapWhenItsSenderGoes(t *testing.T) {
	eachWayToClose(t, func(r *rank, closeIt func() error) {
		if r.id == 1 {
			send := r.isend(r.large(), 0, 0)
			r.send(small, 0, 0)
			send.Cancel()
			fails(errOf(send.Wait(r.ctx)), context.Canceled)
			ok(closeIt())
		} else if r.id == 0 {
			fails(errOf(comm.Probe(r.ctx, r.c, 1, 9)), comm.ErrPeerGone)
			r.recv(small, 1, 0)
		}
	})
}

// Every rank polls until a barrier says that all messages are in. Some then leave while others still poll.
func TestPollFindsNothingOnceOthersHaveLeft(t *testing.T) {
	eachWayToClose(t, func(r *rank, closeIt func() error) {
		if r.id != 0 {
			r.await(0)
			ok(closeIt())
			return
		}
		var wildcards [3]comm.Request
		for i := range wildcards {
			wildcards[i] = comm.Irecv[byte](r.c, nil, comm.AnySource, 0)
		}
		for _, peer := range []int{1, 2} {
			r.signal(peer)
			fails(errOf(comm.Probe(r.ctx, r.c, peer, 0)), comm.ErrPeerGone)
		}
		_, found, err := comm.TryProbe(r.c, comm.AnySource, comm.AnyTag)
		check(!found && err == nil, "TryProbe gave %v, %v", found, err)
		_, finished, err := wildcards[0].Test()
		check(!finished && err == nil, "Test gave %v, %v", finished, err)
		wildcards[0].Cancel()
		fails(errOf(wildcards[0].Wait(r.ctx)), context.Canceled)

		// A call that would wait for ever fails, but only when it has nothing else to report.
		own := comm.Isend[byte](r.c, nil, 0, 1)
		index, _, err := comm.WaitAny(r.ctx, wildcards[1], own)
		check(index == 1 && err == nil, "WaitAny gave %v, %v", index, err)
		fails(errOf3(comm.WaitAny(r.ctx, wildcards[1], own)), comm.ErrPeerGone)
		var order []int
		for done := range comm.WaitEach(r.ctx, wildcards[2], comm.Isend[byte](r.c, nil, 0, 1)) {
			order = append(order, done.Index)
			equal(errors.Is(done.Err, comm.ErrPeerGone), done.Index == 0)
		}
		equal(fmt.Sprint(order), "[1 0]")
	})
}

func TestCloseReportsAFailureThatNoCallReturned(t *testing.T) {
	ownRoot := func(ctx context.Context, c *comm.Comm) error { return coll.Bcast(ctx, c, []int{1}, c.Rank()) }
	for _, mistake := range []struct {
		name string
		kind error
		make func(context.Context, *comm.Comm) error
	}{
		{"every rank is the root", comm.ErrMismatch, ownRoot},
		{"the same on a duplicate", comm.ErrMismatch, func(ctx context.Context, world *comm.Comm) error {
			c := must(world.Dup(ctx))
			defer c.Close()
			return errors.Join(ownRoot(ctx, c), coll.Barrier(ctx, world))
		}},
		{"a forgotten send to no rank", comm.ErrInvalid, func(_ context.Context, c *comm.Comm) error {
			comm.Isend(c, []int{1}, c.Size(), 0)
			return nil
		}},
		{"a forgotten receive that was too short", comm.ErrTruncated, func(ctx context.Context, c *comm.Comm) error {
			other := 1 - c.Rank()
			comm.Irecv(c, []int{0}, other, 0)
			ok(comm.Send(ctx, c, []int{1, 2}, other, 0))
			return errOf(comm.Sendrecv[int](ctx, c, nil, other, nil, other, 1))
		}},
	} {
		for _, layout := range []string{"AA", "AB"} {
			t.Run(mistake.name+"/"+layout, func(t *testing.T) {
				defer failOnPanic(t)
				err := errors.Join(commtest.Try(t, layout, mistake.make)...)
				check(errors.Is(err, mistake.kind), "the ranks ended with %v", err)
			})
		}
	}
}

func TestCloseDoesNotRepeatAFailureThatACallReturned(t *testing.T) {
	for _, layout := range []string{"AA", "AB"} {
		commtest.RunHosts(t, layout, func(ctx context.Context, world *comm.Comm) error {
			fails(errOf(comm.Isend(world, []int{1}, 2, 0).Wait(ctx)), comm.ErrInvalid)
			comm.Irecv[int](world, nil, comm.AnySource, 0) // nor is a receive that nothing came for a failure
			fails(coll.Allreduce(ctx, world, make([]int, 1+world.Rank()), make([]int, 1+world.Rank()), coll.Sum), comm.ErrMismatch)
			return nil
		})
	}
}

func TestDeathThatACallReportedIsNoLoss(t *testing.T) {
	for name, call := range map[string]func(context.Context, *comm.Comm, *rma.Window[int64]) error{
		"Add": func(ctx context.Context, _ *comm.Comm, w *rma.Window[int64]) error {
			return errOf(rma.Add(ctx, w, 1, 0, 1))
		},
		"Barrier": func(ctx context.Context, c *comm.Comm, _ *rma.Window[int64]) error { return coll.Barrier(ctx, c) },
		"Send": func(ctx context.Context, c *comm.Comm, _ *rma.Window[int64]) error {
			return comm.Send(ctx, c, []int{1}, 1, 0)
		},
	} {
		for _, layout := range []string{"AA", "AB"} {
			t.Run(name+"/"+layout, func(t *testing.T) {
				defer failOnPanic(t)
				made := make(chan struct{})
				errs := commtest.Try(t, layout, func(ctx context.Context, world *comm.Comm) (err error) {
					w := must(rma.New[int64](ctx, world, 1))
					if world.Rank() == 1 {
						<-made
						commtest.Kill(world)
						return nil
					}
					ok(comm.Send(ctx, world, []int{1}, 1, 0))
					close(made)
					for err == nil {
						err = call(ctx, world, w)
					}
					fails(err, comm.ErrPeerGone)
					ok(world.Close())
					return nil
				})
				ok(errs[0])
			})
		}
	}
}

func TestDeadlineNamesTheRanksThatHadNotCome(t *testing.T) {
	gather := func(ctx context.Context, c *comm.Comm) error {
		return coll.Gather(ctx, c, make([]int, c.Size()), []int{1}, 0)
	}
	for _, test := range []struct {
		layout, absent string
		call           func(context.Context, *comm.Comm) error
		early          int // a rank that has done its part, if not 0
	}{{"AAAA", "ranks 1-3", coll.Barrier, 0}, {"AB", "rank 1", coll.Barrier, 0}, {"AAAA", "ranks 1,3", gather, 2}} {
		commtest.RunHosts(t, test.layout, func(ctx context.Context, world *comm.Comm) error {
			c := must(world.Dup(ctx))
			if world.Rank() == test.early && test.early != 0 {
				ok(test.call(ctx, c))
			}
			ok(coll.Barrier(ctx, world))
			if world.Rank() == 0 {
				limited, cancel := context.WithTimeout(ctx, moment)
				defer cancel()
				err := fails(test.call(limited, c), context.DeadlineExceeded)
				check(strings.HasSuffix(err.Error(), test.absent) && err.Peer == 1, "%v, with Peer %d", err, err.Peer)
			}
			return coll.Barrier(ctx, world)
		})
	}
}
