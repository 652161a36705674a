package comm_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

// wildcards are the ways to take a message from anyone, with tag 0.
var wildcards = map[string]func(context.Context, *comm.Comm) (comm.Status, error){
	"Recv": func(ctx context.Context, c *comm.Comm) (comm.Status, error) {
		return comm.Recv(ctx, c, []int{0}, comm.AnySource, 0)
	},
	"RecvValue": func(ctx context.Context, c *comm.Comm) (comm.Status, error) {
		_, status, err := comm.RecvValue[int](ctx, c, comm.AnySource, 0)
		return status, err
	},
	"Sendrecv": func(ctx context.Context, c *comm.Comm) (comm.Status, error) {
		return comm.Sendrecv(ctx, c, []int{0}, comm.AnySource, nil, comm.NoRank, 0)
	},
	"Wait": func(ctx context.Context, c *comm.Comm) (comm.Status, error) { return listen(c).Wait(ctx) },
	"WaitAny": func(ctx context.Context, c *comm.Comm) (comm.Status, error) {
		_, status, err := comm.WaitAny(ctx, listen(c))
		return status, err
	},
	"WaitEach": func(ctx context.Context, c *comm.Comm) (status comm.Status, err error) {
		for done := range comm.WaitEach(ctx, listen(c)) {
			status, err = done.Status, done.Err
		}
		return status, err
	},
	"Test": func(ctx context.Context, c *comm.Comm) (comm.Status, error) {
		for request := listen(c); ctx.Err() == nil; runtime.Gosched() {
			if status, finished, err := request.Test(); finished {
				return status, err
			}
		}
		return comm.Status{}, ctx.Err()
	},
	"Probe": func(ctx context.Context, c *comm.Comm) (comm.Status, error) {
		status, err := comm.Probe(ctx, c, comm.AnySource, 0)
		if err != nil {
			return status, err
		}
		return comm.Recv(ctx, c, []int{0}, status.Source, 0)
	},
	"TryProbe": func(ctx context.Context, c *comm.Comm) (comm.Status, error) {
		for ; ctx.Err() == nil; runtime.Gosched() {
			if status, found, err := comm.TryProbe(c, comm.AnySource, 0); err != nil {
				return status, err
			} else if found {
				return comm.Recv(ctx, c, []int{0}, status.Source, 0)
			}
		}
		return comm.Status{}, ctx.Err()
	},
}

func listen(c *comm.Comm) comm.Request { return comm.Irecv(c, []int{0}, comm.AnySource, 0) }

// A client is a rank that does as rank 0 tells it, on the world or a copy, until that ends it.
type client struct {
	ctx   context.Context
	world *comm.Comm
	rank  int
}

const (
	greet = iota
	offer // a message that it cannot finish by itself
	die
	leave

	orderTag = 1
)

// serve runs f as rank 0, with a copy of the world, and every other rank as a client.
func serve(t *testing.T, layout string, f func(ctx context.Context, world, c *comm.Comm, clients []client)) {
	t.Run(layout, func(t *testing.T) {
		errs := commtest.Try(t, layout, func(ctx context.Context, world *comm.Comm) error {
			c := must(world.Dup(ctx))
			if world.Rank() != 0 {
				return obey(ctx, world, c)
			}
			clients := make([]client, world.Size())
			for rank := 1; rank < len(clients); rank++ {
				clients[rank] = client{ctx, world, rank}
				clients[rank].ready()
			}
			f(ctx, world, c, clients)
			return nil
		})
		if errs[0] != nil {
			t.Error(errs[0])
		}
	})
}

func obey(ctx context.Context, world, c *comm.Comm) error {
	for {
		ok(comm.SendValue(ctx, world, 0, 0, orderTag))
		order, _, err := comm.RecvValue[int](ctx, world, 0, orderTag)
		switch {
		case err != nil || order == leave:
			return nil
		case order == greet:
			ok(comm.SendValue(ctx, c, 7, 0, 0))
		case order == offer:
			comm.Isend(c, make([]byte, 1<<20), 0, 0)
		case order == die:
			commtest.Kill(world)
		}
	}
}

func (c client) tell(order int) { ok(comm.SendValue(c.ctx, c.world, order, c.rank, orderTag)) }
func (c client) answer() error  { return errOf3(comm.RecvValue[int](c.ctx, c.world, c.rank, orderTag)) }
func (c client) ready()         { ok(c.answer()) }

// do returns once rank 0 has seen the order carried out.
func (c client) do(order int) {
	if c.tell(order); order == die || order == leave {
		fails(c.answer(), comm.ErrPeerGone)
	} else {
		c.ready()
	}
}

func reportsDeath(err error, rank int) {
	equal(fails(err, comm.ErrPeerGone, fmt.Sprintf("rank %d has died", rank)).Peer, rank)
}

func findsNothing(c *comm.Comm) {
	_, found, err := comm.TryProbe(c, comm.AnySource, 0)
	check(!found && err == nil, "TryProbe gave %v, %v", found, err)
}

func TestWildcardReportsEachDeathOnce(t *testing.T) {
	for name, take := range wildcards {
		t.Run(name, func(t *testing.T) {
			for _, layout := range []string{"AAAA", "ABAB"} {
				serve(t, layout, func(ctx context.Context, world, c *comm.Comm, clients []client) {
					clients[1].do(greet)
					clients[1].do(die)
					equal(must(take(ctx, c)).Source, 1)
					reportsDeath(errOf(comm.Probe(ctx, c, 1, 0)), 1) // which is not the wildcard's report
					reportsDeath(errOf(take(ctx, c)), 1)

					clients[2].tell(greet)
					equal(must(take(ctx, c)).Source, 2)
					clients[2].ready()
					clients[2].tell(die)
					reportsDeath(errOf(take(ctx, c)), 2)
					findsNothing(c)

					clients[3].do(die)
					reportsDeath(errOf(take(ctx, c)), 3)
					findsNothing(c)
					if name != "Test" && name != "TryProbe" {
						equal(fails(errOf(take(ctx, c)), comm.ErrPeerGone).Peer, comm.NoRank)
					}
					for rank := 1; rank <= 3; rank++ { // each communicator has its own reports
						reportsDeath(errOf(take(ctx, world)), rank)
					}
				})
			}
		})
	}
}

func TestADeathFailsOnePendingWildcard(t *testing.T) {
	for _, layout := range []string{"AAAA", "ABCD"} {
		serve(t, layout, func(ctx context.Context, _, c *comm.Comm, clients []client) {
			requests := []comm.Request{listen(c), listen(c), listen(c), listen(c), listen(c)}
			for i, victim := range []int{2, 1} {
				clients[victim].do(die)
				reportsDeath(errOf(requests[i].Wait(ctx)), victim)
			}
			clients[3].do(greet)
			equal(must(requests[2].Wait(ctx)).Source, 3)
			clients[3].do(die)
			reportsDeath(errOf(requests[3].Wait(ctx)), 3)
			equal(fails(errOf(requests[4].Wait(ctx)), comm.ErrPeerGone).Peer, comm.NoRank)
		})
	}
}

func TestADeathFailsOneOfAProbeAndAReceive(t *testing.T) {
	serve(t, "AAA", func(ctx context.Context, _, c *comm.Comm, clients []client) {
		results := make(chan error)
		for _, name := range []string{"Probe", "Recv"} {
			go func() { results <- errOf(wildcards[name](ctx, c)) }()
		}
		clients[1].do(die)
		reportsDeath(<-results, 1)
		clients[2].do(greet)
		ok(<-results)
	})
}

func TestAMessageThatLiesUnreadComesBeforeADeath(t *testing.T) {
	dead, sent := make(chan struct{}), make(chan struct{})
	errs := commtest.Try(t, "AAA", func(ctx context.Context, c *comm.Comm) error {
		switch c.Rank() {
		case 1:
			commtest.Kill(c)
		case 2:
			<-dead
			defer close(sent)
			return comm.SendValue(ctx, c, 7, 0, 0)
		}
		_, err := comm.Probe(ctx, c, 1, 0)
		close(dead)
		<-sent
		reportsDeath(err, 1)
		equal(must(wildcards["Recv"](ctx, c)).Source, 2)
		reportsDeath(errOf(wildcards["Recv"](ctx, c)), 1)
		return nil
	})
	if err := errors.Join(errs[0], errs[2]); err != nil {
		t.Error(err)
	}
}

func TestALostMessageIsTheWildcardsReportOfItsSendersDeath(t *testing.T) {
	for _, layout := range []string{"AAA", "ABC"} {
		serve(t, layout, func(ctx context.Context, _, c *comm.Comm, clients []client) {
			clients[1].do(offer)
			clients[1].do(die)
			_, err := comm.Recv(ctx, c, make([]byte, 1<<20), comm.AnySource, 0)
			reportsDeath(err, 1)
			fails(err, comm.ErrPeerGone, "is lost")
			findsNothing(c)
		})
	}
}

func TestWildcardNamesNoPeerOnceTheOnlyOtherHasLeft(t *testing.T) {
	serve(t, "AA", func(ctx context.Context, _, c *comm.Comm, clients []client) {
		clients[1].do(leave)
		equal(fails(errOf(wildcards["Recv"](ctx, c)), comm.ErrPeerGone, "rank 1 has left").Peer, comm.NoRank)
	})
}
