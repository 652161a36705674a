package comm_test

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/job/inprocess"
)

// overNetwork runs f on two hosts whose connections come from dial.
func overNetwork(t *testing.T, linkTimeout time.Duration, dial func(address string) (net.Conn, error), f func(*rank)) {
	config := collective.Config{Config: engine.Config{Sizes: engine.DefaultSizes, LinkTimeout: linkTimeout}}
	config.Dial = func(_ context.Context, address string, _ time.Duration) (net.Conn, error) { return dial(address) }
	errs := must(inprocess.Try(t.Context(), []rune("AB"), config, func(ctx context.Context, world *collective.Comm) error {
		r := newRank(ctx, (*comm.Comm)(world), overTCP, config.Sizes)
		r.side = r.c
		f(r)
		return nil
	}))
	for _, err := range errs {
		if err != nil && !errors.Is(err, comm.ErrClosed) && !errors.Is(err, comm.ErrPeerGone) {
			t.Error(err)
		}
	}
}

// A slowNetwork holds back the end of each connection until arrive is closed, and never resets one.
type slowNetwork struct {
	arrive  chan struct{}
	running sync.WaitGroup
}

func (n *slowNetwork) dial(address string) (net.Conn, error) {
	far, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	conn, near := must(net.Dial("tcp", l.Addr().String())), must(l.Accept())
	carry := func(to, from net.Conn) {
		io.Copy(to, from)
		io.Copy(io.Discard, from)
		<-n.arrive
		to.(*net.TCPConn).CloseWrite()
	}
	n.running.Go(func() {
		back := background(func() error { carry(near, far); return nil })
		carry(far, near)
		_, _, _ = back(), near.Close(), far.Close()
	})
	return conn, nil
}

func TestHangUpIsNoAcknowledgement(t *testing.T) {
	for name, size := range map[string]int{"small": small, "none": -1} {
		t.Run(name, func(t *testing.T) {
			defer failOnPanic(t)
			network, dead := slowNetwork{arrive: make(chan struct{})}, make(chan struct{})
			defer network.running.Wait()
			var closed error
			overNetwork(t, 0, network.dial, func(r *rank) {
				if r.id == 1 {
					r.await(0)
					r.signal(0)
					inprocess.Kill((*collective.Comm)(r.c))
					close(dead)
					return
				}
				r.signal(1)
				r.await(1)
				<-dead
				if size >= 0 {
					r.send(size, 1, 0)
				}
				close(network.arrive)
				closed = r.c.Close()
			})
			if size >= 0 {
				fails(closed, comm.ErrPeerGone, "rank 1", "every message")
			} else {
				ok(closed)
			}
		})
	}
}

func TestNoSendOvertakesOneThatFailedUnseen(t *testing.T) {
	var short atomic.Bool
	short.Store(true)
	dial := func(address string) (net.Conn, error) {
		if short.Load() {
			return nil, syscall.EMFILE
		}
		return net.Dial("tcp", address)
	}
	recovered := make(chan struct{})
	overNetwork(t, 200*time.Millisecond, dial, func(r *rank) {
		if r.id == 1 {
			<-recovered
			r.recv(small, 0, 3)
			return
		}
		release := sync.OnceFunc(func() { close(recovered) })
		defer release()
		first := r.isend(small, 1, 1)
		fails(errOf(comm.Probe(r.ctx, r.c, 1, 0)), syscall.EMFILE)
		short.Store(false)
		fails(comm.Send(r.ctx, r.c, r.message(small, 2), 1, 2), syscall.EMFILE)
		fails(errOf(first.Wait(r.ctx)), syscall.EMFILE)
		// Until the link is up, an attempt from before the shortage ended may yet fail a call.
		for e, up := rankEngine(r), false; !up; time.Sleep(time.Millisecond) {
			e.Lock()
			up = (*collective.Comm)(r.c).Messages().LinkTo(1).Up()
			e.Unlock()
			ok(r.ctx.Err())
		}
		r.send(small, 1, 3)
		release()
	})
}
