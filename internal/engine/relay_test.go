package engine_test

import (
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/link"
)

// A relay carries the link between ranks 0 and 1, and can hold back what rank 0 sends, as a lost packet would.
type relay struct{ gate sync.Mutex }

func (r *relay) mute() (unmute func()) {
	r.gate.Lock()
	return sync.OnceFunc(r.gate.Unlock)
}

// install is an option for startRanks.
func (r *relay) install(c *engine.Config) {
	from, addresses := c.Rank, c.Address
	c.Dial = func(ctx context.Context, address string, timeout time.Duration) (net.Conn, error) {
		far, err := link.Dial(ctx, address, timeout)
		to := slices.Index(addresses, address)
		if err != nil || from+to != 1 {
			return far, err
		}
		conn, near, err := socketPair()
		if err != nil {
			far.Close()
			return nil, err
		}
		go r.forward(far, near, from)
		go r.forward(near, far, to)
		return conn, nil
	}
}

func socketPair() (dialled, accepted net.Conn, err error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	defer l.Close()
	if dialled, err = net.Dial("tcp", l.Addr().String()); err != nil {
		return nil, nil, err
	}
	if accepted, err = l.Accept(); err != nil {
		dialled.Close()
	}
	return dialled, accepted, err
}

func (r *relay) forward(dst, src net.Conn, sender int) {
	defer dst.Close()
	var w io.Writer = dst
	if sender == 0 {
		w = gatedWriter{dst, &r.gate}
	}
	io.Copy(w, src)
}

type gatedWriter struct {
	w    io.Writer
	gate *sync.Mutex
}

func (g gatedWriter) Write(data []byte) (int, error) {
	g.gate.Lock()
	defer g.gate.Unlock()
	return g.w.Write(data)
}
