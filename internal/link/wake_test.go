package link

import (
	"errors"
	"syscall"
	"testing"

	"github.com/shmcomm/shmcomm/internal/frame"
)

// A valve is a socket with nothing to read, that takes everything or nothing.
type valve struct {
	socket
	shut      bool
	err       error
	wantsRoom bool
}

func (v *valve) read([]byte) (int, error) { return 0, nil }
func (v *valve) wantRoom(want bool)       { v.wantsRoom = want }

func (v *valve) write(first, second []byte) (int, error) {
	if v.shut {
		return 0, v.err
	}
	return len(first) + len(second), nil
}

// A ticker is a Reader that notes whether a tick is due.
type ticker struct {
	Reader
	due bool
}

func (t *ticker) RemindLocked(bool) { t.due = true }

func TestAnAckThatHasNoRoomWaitsWithoutTicks(t *testing.T) {
	socket, timer := &valve{shut: true}, new(ticker)
	n := &Network{Config: Config{Reader: timer}}
	l := &Link{network: n, state: up, stream: &Stream{socket: socket}}
	tick := func() {
		if timer.due {
			timer.due = false
			n.Tick()
		}
	}
	ping := frame.Of(frame.Ping)
	l.Write(&ping, nil, Now)
	l.oweAck()
	if tick(); timer.due {
		t.Error("it asks for ticks while the peer reads nothing")
	}

	socket.shut = false
	l.Serve()
	var flush Job
	if !n.StartJob(&flush) {
		t.Fatal("there is no flush to do")
	}
	flush.Do()
	flush.End()
	if tick(); l.stream.Sent() != 2 {
		t.Errorf("%d frames have gone, want the ping and the ack", l.stream.Sent())
	}
}

func TestAFailedWriteMakesItsStreamReady(t *testing.T) {
	socket := &valve{shut: true, err: syscall.ENOBUFS}
	s := &Stream{socket: socket}
	if s.TryWrite([]byte{1}, nil) || !socket.wantsRoom {
		t.Error("nothing will have the stream read, and so report the failure")
	}
	if _, _, err := s.Fill(nil); !errors.Is(err, socket.err) {
		t.Errorf("Fill returned %v, want %v", err, socket.err)
	}
}
