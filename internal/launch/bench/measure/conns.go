package measure

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/shm"
)

// conns are between the first rank and the last, over a connection of their own.
var conns = []*Operation{
	{Name: "conntrip", Pairwise: true, OneHost: true, prepare: shmConn.roundTrip, check: checkEnds},
	{Name: "sockettrip", Pairwise: true, OneHost: true, prepare: unixSocket.roundTrip, check: checkEnds},
	{Name: "connstream", Pairwise: true, OneHost: true, prepare: shmConn.stream, check: checkOneWay},
	{Name: "socketstream", Pairwise: true, OneHost: true, prepare: unixSocket.stream, check: checkOneWay},
}

// A medium is a kind of net.Conn.
type medium struct {
	listen func(name string) (net.Listener, error)
	dial   func(ctx context.Context, name string) (net.Conn, error)
}

var (
	shmConn    = medium{shm.Listen, shm.Dial}
	unixSocket = medium{
		func(name string) (net.Listener, error) { return net.Listen("unix", name) },
		func(ctx context.Context, name string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", name)
		},
	}
)

// connect returns nil on the ranks between the ends.
func (m medium) connect(t *trial) (conn net.Conn, err error) {
	name := "@shmcomm-bench-" + rand.Text()
	var listener net.Listener
	if t.self == 0 {
		if listener, err = m.listen(name); err != nil {
			return nil, err
		}
		defer listener.Close()
		defer context.AfterFunc(t.ctx, func() { listener.Close() })()
	}
	switch name, err = coll.BcastValue(t.ctx, t.world, name, 0); {
	case err != nil:
	case t.self == 0:
		conn, err = listener.Accept()
	case t.self == t.size-1:
		if conn, err = m.dial(t.ctx, name); err != nil {
			err = fmt.Errorf("the first rank and the last must be on one machine: %w", err)
		}
	}
	if conn != nil {
		t.finish = conn.Close
	}
	return conn, err
}

func (m medium) roundTrip(t *trial) error {
	conn, err := m.connect(t)
	t.alternate(func(t *trial) error { return errorOf(conn.Write(t.src)) }, func(t *trial) error { return errorOf(io.ReadFull(conn, t.dst)) })
	t.messages = 1 // the figure is for both ways
	return err
}

// stream makes a call a window of writes, and one byte back.
func (m medium) stream(t *trial) error {
	conn, err := m.connect(t)
	ack := make([]byte, 1)
	t.messages, t.timed, t.call = window, t.self == 0, idle
	switch t.self {
	case 0:
		t.call = func(t *trial) (err error) {
			for i := 0; i < window && err == nil; i++ {
				_, err = conn.Write(t.src)
			}
			return cmp.Or(err, errorOf(conn.Read(ack)))
		}
	case t.size - 1:
		t.call = func(t *trial) (err error) {
			for i := 0; i < window && err == nil; i++ {
				_, err = io.ReadFull(conn, t.dst)
			}
			return cmp.Or(err, errorOf(conn.Write(ack)))
		}
	}
	return err
}

func errorOf(_ int, err error) error { return err }
