package promises

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
	"github.com/shmcomm/shmcomm/join"
)

// These tests have too many hosts for each rank to have a link to the one that makes the news.
const manyHosts, newsmaker = 32, 17

// An exodus is the ranks that leave before the news.
type exodus struct {
	name   string
	leaves func(id int) bool
}

var (
	nobodyLeft = exodus{"nobody-left", func(int) bool { return false }}
	rank0Left  = exodus{"rank-0-left", func(id int) bool { return id == 0 }}
	mostLeft   = exodus{"most-left", func(id int) bool { return id%5 != newsmaker%5 }}

	exoduses = []exodus{nobodyLeft, rank0Left, mostLeft}
)

// stalledWildcard returns a receive that has waited for a while.
func (r *rank) stalledWildcard(c *comm.Comm) comm.Request {
	receive := comm.Irecv[byte](c, nil, comm.AnySource, 0)
	_, err := receive.Wait(r.within(stall))
	fails(err, context.DeadlineExceeded)
	return receive
}

// hear has the newsmaker act once each rank that stays is waiting on a wildcard,
// whose error goes to judge. None leaves until all have heard, since that is news too.
func (r *rank) hear(c *comm.Comm, x exodus, act func(), judge func(error)) {
	listeners := slices.DeleteFunc(r.everyone(), func(id int) bool { return id == newsmaker || x.leaves(id) })
	switch {
	case x.leaves(r.id):
		ok(r.world.Close())
		r.announce("ready")
	case r.id == newsmaker:
		r.meet("ready", r.everyone()...)
		act()
		r.await("heard", listeners...)
	default:
		receive := r.stalledWildcard(c)
		r.announce("ready")
		_, err := receive.Wait(r.ctx)
		judge(err)
		r.meet("heard", listeners...)
	}
}

func (r *rank) communicator(kind string) *comm.Comm {
	if kind == "derived" {
		return r.dup()
	}
	return r.world
}

// leaveAfterADeath allows for a report of loss, since a rank cannot always tell
// whether the dead one had read what it was sent.
func (r *rank) leaveAfterADeath() {
	if err := r.world.Close(); err != nil {
		fails(err, comm.ErrPeerGone)
	}
	os.Exit(0) // closing again would give the same report
}

func TestWildcardHearsOfADeath(t *testing.T) {
	busy(t)
	for _, kind := range []string{"world", "derived"} {
		for _, x := range exoduses {
			t.Run(kind+"/"+x.name, func(t *testing.T) {
				if kind != "world" || x.name != rank0Left.name {
					jobtest.SkipUnlessThorough(t)
				}
				processes{layout: hosts(manyHosts), byHand: true}.run(t, func(r *rank) {
					r.hear(r.communicator(kind), x, die, func(err error) {
						fails(err, comm.ErrPeerGone, fmt.Sprintf("rank %d ", newsmaker), "died")
					})
					r.leaveAfterADeath()
				})
			})
		}
	}
}

func TestWildcardHearsOfAnAbort(t *testing.T) {
	jobtest.SkipUnlessThorough(t)
	for _, x := range exoduses {
		t.Run(x.name, func(t *testing.T) {
			processes{layout: hosts(manyHosts), byHand: true}.run(t, func(r *rank) {
				cause := errors.New("out of tea")
				r.hear(r.world, x, func() { r.world.Abort(cause) }, func(err error) { fails(err, comm.ErrAborted, cause.Error()) })
			})
		})
	}
}

func TestWildcardHearsThatItsCommunicatorIsBroken(t *testing.T) {
	busy(t)
	for _, x := range exoduses {
		t.Run(x.name, func(t *testing.T) {
			if x.name != mostLeft.name {
				jobtest.SkipUnlessThorough(t)
			}
			asGoroutines(t, hosts(manyHosts), func(r *rank) {
				c := r.dup()
				noSuchRoot := func() { check(coll.Bcast(r.ctx, c, []int{0}, manyHosts) != nil, "Bcast succeeded") }
				r.hear(c, x, noSuchRoot, func(err error) { fails(err, comm.ErrAborted) })
			})
		})
	}
}

func TestWildcardHearsThatEveryOtherRankHasGone(t *testing.T) {
	busy(t)
	for _, how := range []struct {
		name, kind string
		stays      bool // in the job
	}{{"left", "world", false}, {"left-derived", "derived", false}, {"closed", "derived", true}} {
		for _, order := range []struct {
			name string
			step int // from a rank to the one that must have gone before it
		}{{"at-once", 0}, {"upwards", -1}, {"downwards", 1}} {
			t.Run(how.name+"/"+order.name, func(t *testing.T) {
				if order.step != 0 || how.name == "left-derived" {
					jobtest.SkipUnlessThorough(t)
				}
				asGoroutines(t, hosts(manyHosts), func(r *rank) {
					const waiter = newsmaker
					c := r.communicator(how.kind)
					if r.id == waiter {
						r.await("gone", 0)
						receive := r.stalledWildcard(c)
						r.announce("gone")
						_, err := receive.Wait(r.ctx)
						fails(err, comm.ErrPeerGone, "every other rank")
						for id := range manyHosts {
							_, err := os.Stat(r.eventPath("going", r.job, id))
							check(err == nil || id == waiter, "rank %d is still there", id)
						}
						r.announce("heard")
						return
					}
					if r.id != 0 {
						r.await("gone", waiter)
						if order.step != 0 {
							r.await("gone", (r.id+order.step)%manyHosts)
						}
					}
					r.announce("going")
					if !how.stays || r.id == 0 {
						ok(r.world.Close())
					}
					ok(c.Close())
					r.announce("gone")
					r.await("heard", waiter)
				})
			})
		}
	}
}

// openPort opens a port on job 0's rank 0, and gives its address to every rank of the test.
func (r *rank) openPort() (port *join.Port, address string) {
	path := filepath.Join(r.dir, "address")
	if r.job == 0 && r.id == 0 {
		port = must(join.Open(r.world))
		ok(os.WriteFile(path, []byte(port.Address()), 0o600))
		r.announce("open")
	}
	r.awaitIn(0, "open", 0)
	return port, string(must(os.ReadFile(path)))
}

// bridge joins job 0, the server, to another.
func (r *rank) bridge(port *join.Port, address string) *join.Bridge {
	if r.job == 0 {
		return must(join.Accept(r.ctx, r.world, port, 0))
	}
	return must(join.Connect(r.ctx, r.world, address, 0))
}

func TestWildcardOnABridgeHearsOfADeathInTheOtherJob(t *testing.T) {
	jobtest.SkipUnlessThorough(t)
	for _, test := range []struct {
		servers, clients, victim int
		exodus                   exodus // from both jobs
	}{
		{16, 16, 7, rank0Left},
		{16, 16, 7, nobodyLeft},
		{16, 16, 7, mostLeft},
		{manyHosts, 1, 0, nobodyLeft},
		{1, manyHosts, newsmaker, nobodyLeft},
	} {
		t.Run(fmt.Sprintf("%d-and-%d/%s", test.servers, test.clients, test.exodus.name), func(t *testing.T) {
			processes{layout: hosts(test.servers) + " " + hosts(test.clients), byHand: true}.run(t, func(r *rank) {
				awaitAll := func(event string) {
					for job, size := range []int{test.servers, test.clients} {
						for id := range size {
							r.awaitIn(job, event, id)
						}
					}
				}
				b := r.bridge(r.openPort())
				switch {
				case r.job == 1 && r.id == test.victim:
					r.announce("ready")
					r.announce("done")
					awaitAll("ready")
					die()
				case test.exodus.leaves(r.id):
					ok(r.world.Close())
					r.announce("ready")
				default:
					receive := r.stalledWildcard(b.Comm)
					r.announce("ready")
					_, err := receive.Wait(r.ctx)
					fails(err, comm.ErrPeerGone, "died")
					op, _ := errors.AsType[*comm.OpError](err)
					check(op.Peer == test.servers+test.victim, "%q blames rank %d", err, op.Peer)
				}
				r.announce("done")
				awaitAll("done")
				r.leaveAfterADeath()
			})
		})
	}
}
