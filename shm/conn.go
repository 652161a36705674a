package shm

import (
	"cmp"
	"errors"
	"io"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/shmcomm/shmcomm/internal/copier"
	"github.com/shmcomm/shmcomm/internal/ring"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A conn is one end of a connection.
//
// Only a goroutine that holds a half's lock, and has then seen that the conn is
// open, touches the shared memory. So Close can unmap it once it has had both locks.
type conn struct {
	local, remote addr
	socket        *net.UnixConn
	raw           syscall.RawConn
	mapping       []byte
	dropped       runtime.Cleanup // unmaps a conn that is never closed, once its peer has gone

	closed   atomic.Bool
	peerGone atomic.Bool
	watching sync.WaitGroup

	in     half
	reader *ring.Reader
	unread []byte // the rest of the record at the front, which has not been released

	out    half
	writer *ring.Writer
	copier copier.Copier
}

// anyConn tells the race detector, which sees nothing of mapped memory, that
// writes come before reads. It is told as much of all sockets together.
const anyConn = 0

// newConn takes over socket and segment, if it succeeds.
func newConn(socket *net.UnixConn, segment *Segment, name addr, own side) (*conn, error) {
	local, remote, inward := name, addr(""), int(own)
	if own == dialling {
		local, remote = remote, local
	}
	inSignals, inRing := layPipe(segment, inward)
	outSignals, outRing := layPipe(segment, 1-inward)
	reader, readerErr := ring.NewReader(inRing, pipeShape)
	writer, writerErr := ring.NewWriter(outRing, pipeShape)
	raw, rawErr := socket.SyscallConn()
	if err := errors.Join(readerErr, writerErr, rawErr); err != nil {
		return nil, err
	}
	segment.file.Close() // the mapping keeps the memory
	c := &conn{local: local, remote: remote, socket: socket, raw: raw, mapping: segment.mapping, reader: reader, writer: writer}
	c.in.init(&inSignals.reader, &inSignals.writer, &outSignals.reader)
	c.out.init(&outSignals.writer, &outSignals.reader, &inSignals.writer)
	c.dropped = runtime.AddCleanup(c, sys.Unmap, c.mapping)
	c.watching.Go(c.watch)
	return c, nil
}

// watch turns the socket's bytes into wake-ups. It waits in the runtime's poller, and so holds no thread.
func (c *conn) watch() {
	for buf := make([]byte, 16); !c.peerGone.Load(); {
		if _, err := c.socket.Read(buf); err != nil {
			c.peerGone.Store(true)
		}
		c.in.wake()
		c.out.wake()
	}
}

// rouse follows anything that the other end of h may be waiting for.
func (c *conn) rouse(h *half) {
	if h.other.rest.Load() == asleep && h.other.rest.CompareAndSwap(asleep, waking) {
		sys.Nudge(c.raw)
	}
}

// check says why a call on h must not go on, whatever the ring holds.
func (c *conn) check(h *half) error {
	if c.closed.Load() {
		return net.ErrClosed
	}
	return h.deadline.err()
}

// stopResting is for a call that has failed, perhaps just as it armed. The peer would take it to be for ever waking.
func (c *conn) stopResting(h *half) {
	if !c.closed.Load() {
		h.own.rest.Store(awake)
	}
}

func (c *conn) Read(p []byte) (int, error) {
	h := &c.in
	h.mu.Lock()
	n, err := c.read(h, p)
	if err != nil {
		c.stopResting(h)
	}
	sys.RaceReceive(anyConn)
	h.mu.Unlock()
	if err != nil && err != io.EOF {
		err = c.opError("read", err)
	}
	return n, err
}

func (c *conn) read(h *half, p []byte) (int, error) {
	for w := (wait{half: h}); ; w.pause() {
		if err := c.check(h); err != nil || len(p) == 0 {
			return 0, err
		}
		if h.shut.Load() {
			return 0, io.EOF
		}
		ended := c.peerGone.Load() || h.other.done.Load() // before the look, which then sees the last record
		n, err := c.take(p)
		if n > 0 {
			w.succeeded()
			return n, nil
		}
		if err == nil && ended {
			err = io.EOF
		}
		if err != nil {
			return 0, err
		}
	}
}

// take copies as much as has come.
func (c *conn) take(p []byte) (n int, _ error) {
	for n < len(p) {
		if len(c.unread) == 0 {
			_, body, ok, err := c.reader.Peek()
			if ok && len(body) == 0 {
				err = ErrCorrupt
			}
			if !ok || err != nil {
				return n, err
			}
			c.unread = body
		}
		copied := copy(p[n:], c.unread)
		n, c.unread = n+copied, c.unread[copied:]
		if len(c.unread) == 0 {
			c.reader.Release()
			c.rouse(&c.in)
		}
	}
	return n, nil
}

func (c *conn) Write(p []byte) (int, error) {
	h := &c.out
	h.mu.Lock()
	sys.RaceSend(anyConn)
	n, err := c.write(h, p)
	if err != nil {
		c.stopResting(h)
	}
	h.mu.Unlock()
	if err != nil {
		err = c.opError("write", err)
	}
	return n, err
}

func (c *conn) write(h *half, p []byte) (n int, _ error) {
	for w := (wait{half: h}); ; {
		if err := c.check(h); err != nil {
			return n, err
		}
		if h.shut.Load() || c.peerGone.Load() || h.other.done.Load() {
			return n, syscall.EPIPE
		}
		if len(p) == 0 {
			return 0, nil
		}
		piece := p[n:min(n+pieceSize, len(p))]
		_, room, ok := c.writer.Reserve(0, len(piece))
		if !ok {
			w.pause()
			continue
		}
		c.copier.Copy(room[:cap(room)], piece)
		c.writer.Commit()
		c.rouse(h)
		w.succeeded()
		if n += len(piece); n == len(p) {
			return n, nil
		}
	}
}

// shut ends one half, and any call that is waiting in it.
func (c *conn) shut(h *half) error {
	sys.RaceSend(anyConn)
	h.shut.Store(true)
	h.wake()
	h.mu.Lock()
	defer h.mu.Unlock()
	if c.closed.Load() {
		return c.opError("close", net.ErrClosed)
	}
	h.own.done.Store(true)
	c.rouse(h)
	return nil
}

// CloseWrite makes the peer's Read return [io.EOF] once it has had all that was written.
func (c *conn) CloseWrite() error { return c.shut(&c.out) }

// CloseRead makes Read return [io.EOF], and the peer's Write fail.
func (c *conn) CloseRead() error { return c.shut(&c.in) }

func (c *conn) Close() error {
	if c.closed.Swap(true) {
		return c.opError("close", net.ErrClosed)
	}
	sys.RaceSend(anyConn)
	for _, h := range []*half{&c.in, &c.out} {
		h.wake()
		h.mu.Lock()
		h.own.done.Store(true) // sooner than the socket says so
		h.mu.Unlock()
		h.deadline.set(time.Time{})
	}
	c.dropped.Stop()
	sys.Unmap(c.mapping)
	err := c.socket.Close()
	c.watching.Wait()
	if err != nil {
		return c.opError("close", err)
	}
	return nil
}

func (c *conn) LocalAddr() net.Addr  { return c.local }
func (c *conn) RemoteAddr() net.Addr { return c.remote }

func (c *conn) SetDeadline(t time.Time) error      { return c.setDeadline(t, &c.in, &c.out) }
func (c *conn) SetReadDeadline(t time.Time) error  { return c.setDeadline(t, &c.in) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.setDeadline(t, &c.out) }

func (c *conn) setDeadline(t time.Time, halves ...*half) error {
	if c.closed.Load() {
		return c.opError("set", net.ErrClosed)
	}
	for _, h := range halves {
		h.deadline.set(t)
	}
	return nil
}

func (c *conn) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: network, Addr: cmp.Or(c.remote, c.local), Err: cause(err)}
}
