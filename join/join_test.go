package join_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
	"github.com/shmcomm/shmcomm/join"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type onBridge func(ctx context.Context, world *comm.Comm, b *join.Bridge) error

// meet runs two jobs, whose roots are their last ranks, and joins them that many times.
func meet(t *testing.T, serverLayout, clientLayout string, times int, server, client onBridge) {
	addresses := make(chan string, 1)
	job := func(layout string, serving bool, f onBridge) {
		commtest.RunHosts(t, layout, func(ctx context.Context, c *comm.Comm) (err error) {
			var port *join.Port
			var address string
			root := c.Size() - 1
			if c.Rank() == root && serving {
				if port, err = join.Open(c); err != nil {
					return err
				}
				defer port.Close()
				addresses <- port.Address()
			} else if c.Rank() == root {
				address = <-addresses + "\r\n" // as if read from a file
			}
			for i := 0; err == nil && i < times; i++ {
				var b *join.Bridge
				if serving {
					b, err = join.Accept(ctx, c, port, root)
				} else {
					b, err = join.Connect(ctx, c, address, root)
				}
				if err == nil {
					err = errors.Join(f(ctx, c, b), b.Comm.Close())
				}
			}
			return err
		})
	}
	var jobs sync.WaitGroup
	jobs.Go(func() { job(serverLayout, true, server) })
	jobs.Go(func() { job(clientLayout, false, client) })
	jobs.Wait()
}

func TestEveryRankReachesTheOtherSide(t *testing.T) {
	side := func(name, other string, ranks int) onBridge {
		return func(ctx context.Context, world *comm.Comm, b *join.Bridge) error {
			if len(b.Remote) != ranks || b.Local[world.Rank()] != b.Comm.Rank() {
				return fmt.Errorf("%s: bridge %+v", name, b)
			}
			for _, to := range b.Remote {
				if err := comm.SendValue(ctx, b.Comm, fmt.Sprint(name, world.Rank()), to, 0); err != nil {
					return err
				}
			}
			for i, from := range b.Remote {
				if got, _, err := comm.RecvValue[string](ctx, b.Comm, from, 0); err != nil || got != fmt.Sprint(other, i) {
					return fmt.Errorf("%s got %q, %v from remote rank %d", name, got, err, i)
				}
			}
			names, err := coll.AllgatherValue(ctx, b.Comm, name)
			if want := strings.Fields("server server client client client"); err == nil && !slices.Equal(names, want) {
				err = fmt.Errorf("the bridge holds %v", names)
			}
			return err
		}
	}
	for _, layouts := range [][2]string{{"AA", "AAA"}, {"AB", "AAA"}, {"AB", "ABA"}} {
		meet(t, layouts[0], layouts[1], 2, side("server", "client", 3), side("client", "server", 2))
	}
}

func TestCollectivesWorkOnABridge(t *testing.T) {
	check := func(ctx context.Context, _ *comm.Comm, b *join.Bridge) error { return conformance.Check(ctx, b.Comm) }
	meet(t, "AA", "AB", 1, check, check)
}

func TestRankThatPartsIsNamed(t *testing.T) {
	part := func(context.Context, *comm.Comm, *join.Bridge) error { return nil }
	meet(t, "A", "A", 1, part, func(ctx context.Context, _ *comm.Comm, b *join.Bridge) error {
		_, err := comm.Recv(ctx, b.Comm, []int{0}, b.Remote[0], 0)
		if !errors.Is(err, comm.ErrPeerGone) || !strings.Contains(err.Error(), "rank 0 of the other job") {
			return fmt.Errorf("Recv = %v", err)
		}
		return nil
	})
}

func TestFailedConnectLeavesTheCommunicatorUsable(t *testing.T) {
	commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
		open, err := join.Open(c)
		if err != nil {
			return err
		}
		defer open.Close()
		closed, err := join.Open(c)
		if err != nil {
			return err
		}
		closed.Close()
		for _, test := range []struct {
			address string
			want    error
		}{{closed.Address(), comm.ErrPeerGone}, {open.Address() + "wrong", comm.ErrPeerGone}, {"nonsense", comm.ErrInvalid}} {
			if _, err := join.Connect(ctx, c, test.address, 0); !errors.Is(err, test.want) {
				return fmt.Errorf("Connect = %v, want %v", err, test.want)
			}
		}
		if _, err := join.Accept(ctx, c, closed, 0); !errors.Is(err, comm.ErrClosed) {
			return fmt.Errorf("Accept on a closed port = %v", err)
		}
		return coll.Barrier(ctx, c)
	})
}

func TestNames(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("names need Linux")
	}
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		name := rand.Text()
		brief, cancel := context.WithTimeout(ctx, 30*time.Millisecond)
		defer cancel()
		if _, err := join.Lookup(brief, name); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Lookup of a missing name = %v", err)
		}
		for range 2 {
			port, err := join.Open(c)
			if err != nil {
				return err
			}
			if err := port.Publish(name); err != nil {
				t.Error(err)
			}
			if err := port.Publish(name); !errors.Is(err, comm.ErrInvalid) {
				t.Errorf("a second Publish = %v", err)
			}
			if address, err := join.Lookup(ctx, name); address != port.Address() {
				t.Errorf("Lookup = %q, %v", address, err)
			}
			port.Close()
		}
		return nil
	})
}
