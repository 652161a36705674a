package rma_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
	"github.com/shmcomm/shmcomm/rma"
)

type gatedWriter struct {
	gate *sync.Mutex
	to   io.Writer
}

func (w gatedWriter) Write(data []byte) (int, error) {
	w.gate.Lock()
	defer w.gate.Unlock()
	return w.to.Write(data)
}

// gated holds up what one rank sends to another while gate is locked, whichever of them dials.
func gated(gate *sync.Mutex, from, to int) inprocess.Option {
	return func(config *collective.Config) {
		own, addresses := config.Rank, config.Address
		config.Dial = func(_ context.Context, address string, _ time.Duration) (net.Conn, error) {
			far, err := net.Dial("tcp", address)
			if err != nil || !(own == from && address == addresses[to] || own == to && address == addresses[from]) {
				return far, err
			}
			l, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				return nil, err
			}
			go func() {
				defer l.Close()
				defer far.Close()
				sender, err := l.Accept()
				if err != nil {
					return
				}
				defer sender.Close()
				receiver := far
				if own == to {
					sender, receiver = receiver, sender
				}
				go func() { _, _ = io.Copy(sender, receiver); sender.Close() }()
				_, _ = io.Copy(gatedWriter{gate, receiver}, sender)
			}()
			return net.Dial("tcp", l.Addr().String())
		}
	}
}

// A barrier of four hosts sends nothing from the first to the second.
func TestACallThatIsGivenUpTakesNoEffectAfterSync(t *testing.T) {
	var gate sync.Mutex
	conformance.Job{Layout: "ABCD", Options: []inprocess.Option{gated(&gate, 0, 1)}}.Test(t, func(ctx context.Context, c *comm.Comm) error {
		w, err := rma.New[int](ctx, c, 1)
		if err != nil {
			return err
		}
		if c.Rank() == 0 {
			err = w.Put(ctx, []int{1}, 1, 0) // so that the link is up
			gate.Lock()
			brief, cancel := context.WithTimeout(ctx, time.Millisecond)
			defer cancel()
			err = errors.Join(err, wantError(errorOf(rma.Add(brief, w, 1, 0, 1)), context.DeadlineExceeded))
			time.AfterFunc(100*time.Millisecond, gate.Unlock)
		}
		err = errors.Join(err, w.Sync(ctx))
		if got, _ := rma.Add(ctx, w, c.Rank(), 0, 0); c.Rank() == 1 && got != 2 {
			return fmt.Errorf("after Sync the element is %d, with an add still on its way", got)
		}
		return errors.Join(err, coll.Barrier(ctx, c), w.Close(ctx))
	})
}
