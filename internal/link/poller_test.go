package link

import (
	"bytes"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// connect returns the two ends of a tuned connection on loopback.
func connect(t *testing.T, linkTimeout time.Duration) (near, far net.Conn) {
	l := must(Listen("127.0.0.1:0"))
	defer l.Close()
	near = must(Dial(t.Context(), l.Addr().String(), linkTimeout))
	far = must(l.Accept())
	must(0, Tune(far, linkTimeout))
	return near, far
}

func newTestPoller(t *testing.T) *Poller {
	p := must(NewPoller())
	t.Cleanup(p.Close)
	return p
}

func add(t *testing.T, p *Poller, conn net.Conn) *Stream {
	s := must(p.Add(conn, nil))
	p.Release(conn)
	t.Cleanup(s.Close)
	return s
}

func TestAddLeavesTheConnectionToItsCaller(t *testing.T) {
	p := newTestPoller(t)
	near, far := connect(t, hangLimit)
	defer far.Close()
	far.SetDeadline(time.Now().Add(hangLimit))
	s := must(p.Add(near, nil))
	must(near.Write([]byte("!")))
	p.Release(near)
	s.TryWrite([]byte("h"), nil)
	const want = "!\x01\x00\x00\x00\x00\x00\x00\x00h"
	got := make([]byte, len(want))
	if _, err := io.ReadFull(far, got); string(got) != want {
		t.Errorf("got %q, %v", got, err)
	}
	s.Close()
	if _, err := far.Read(got); err != io.EOF {
		t.Errorf("after Close: %v", err)
	}
}

func TestReleaseClosesAConnectionThatHasNoStream(t *testing.T) {
	near, far := connect(t, hangLimit)
	defer far.Close()
	newTestPoller(t).Release(near)
	if _, err := near.Write([]byte{1}); err == nil {
		t.Error("it is still open")
	}
}

func TestAStreamClosedBeforeReleaseStillSendsItsLastFrame(t *testing.T) {
	p := newTestPoller(t)
	near, far := connect(t, hangLimit)
	defer far.Close()
	s := must(p.Add(near, nil))
	s.TryWrite([]byte("h"), nil)
	s.Close()
	p.Release(near)
	if got, err := io.ReadAll(far); len(got) != prefixSize+1 {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWaitEndsAtItsLimit(t *testing.T) {
	p := newTestPoller(t)
	for _, limit := range []time.Duration{-time.Second, 0, time.Microsecond, 5 * time.Millisecond} {
		p.Wait(limit)
	}
}

// The race detector is the judge of this one.
func TestTheHalvesOfAStreamRunAtOnce(t *testing.T) {
	near, far := connect(t, hangLimit)
	runBothHalves(t, near, far)
	near, far = connectPrivately(t)
	runBothHalves(t, near, far)
}

func runBothHalves(t *testing.T, near, far net.Conn) {
	p := newTestPoller(t)
	s := add(t, p, near)
	const frames = 20
	body := bytes.Repeat([]byte("abc"), 30_000)
	var others sync.WaitGroup
	defer others.Wait()
	others.Go(func() {
		defer far.Close() // with frames unread, which makes writes fail
		io.CopyN(far, far, frames*int64(prefixSize+1+len(body)))
	})
	read := make(chan struct{})
	others.Go(func() {
		defer close(read)
		for {
			_, got, err := readFrame(s)
			if err != nil {
				return
			}
			if !bytes.Equal(got, body) {
				t.Error("a frame differs")
			}
		}
	})
	a, b := connect(t, hangLimit)
	add(t, p, a)
	add(t, p, b)
	until(t, "the link to end", func() bool {
		s.TryWrite([]byte{1}, body)
		p.Ready()
		p.Silent(hangLimit)
		select {
		case <-read:
			return true
		default:
			return false
		}
	})
}

// carry moves one frame, with the reader taking it whole.
func carry(from, to *Stream, head, body []byte) {
	from.TryWrite(head, body)
	for {
		from.Flush()
		if head, _, missing, _ := to.Peek(); head != nil && missing == 0 {
			break
		}
		to.Fill(nil)
	}
	to.Release()
	to.Peek()
}

// A conveyor is a socket of little room that allocates nothing.
type conveyor struct{ trickle }

func (c *conveyor) read(p []byte) (int, error) { return copy(p, c.wire.Next(len(p))), nil }

func (c *conveyor) write(first, _ []byte) (int, error) {
	return c.wire.Write(first[:min(len(first), 64<<10)])
}

func TestLargeBuffersAreOnlyBorrowed(t *testing.T) {
	socket := new(conveyor)
	from, to := &Stream{socket: socket}, &Stream{socket: socket}
	head, body := []byte{1}, make([]byte, MaxBody)
	allocations := testing.AllocsPerRun(20, func() { carry(from, to, head, body) })
	if allocations > 0 && !jobtest.Race { // the detector makes pools forget
		t.Errorf("%v allocations for each frame", allocations)
	}
	if held := cap(from.out.front) + len(from.out.held.bytes) + len(to.in.held.bytes); held > 2*bufferSize(0) {
		t.Errorf("idle streams hold %d bytes", held)
	}
}
