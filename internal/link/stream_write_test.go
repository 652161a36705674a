package link

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestHeldFramesSurvivePartialWrites(t *testing.T) {
	source := rand.NewChaCha8([32]byte{1})
	socket := &trickle{random: rand.New(source)}
	writer, reader := &Stream{socket: socket}, &Stream{socket: socket}
	var frames [][2][]byte
	for range 1000 {
		head, body := make([]byte, 1+socket.some(maxHead-1)), make([]byte, socket.some(holdUpTo)>>socket.some(8))
		source.Read(head)
		source.Read(body)
		for sent := socket.some(20) > 0 && writer.Hold(head, body); !sent; {
			sent = writer.TryWrite(head, body)
		}
		if socket.some(40) == 0 {
			writer.Push()
		}
		for socket.some(4) > 0 && writer.Flush() {
		}
		frames = append(frames, [2][]byte{head, body})
	}
	for writer.Push(); writer.Unsent() > 0; {
		writer.Flush()
	}
	socket.ended = true
	for i, want := range frames {
		if head, body, err := readFrame(reader); err != nil || !bytes.Equal(head, want[0]) || !bytes.Equal(body, want[1]) {
			t.Fatalf("frame %d differs (%v)", i, err)
		}
	}
}

// A sink is a socket that takes everything, and counts the writes.
type sink struct {
	socket
	writes int
}

func (s *sink) write(first, second []byte) (int, error) {
	s.writes++
	return len(first) + len(second), nil
}

func TestHeldFramesShareOneWrite(t *testing.T) {
	socket := new(sink)
	s, head, body := &Stream{socket: socket}, make([]byte, 32), make([]byte, 1000)
	held := 0
	for s.Hold(head, body) {
		held++
	}
	if want := holdUpTo / (prefixSize + len(head) + len(body)); held != want || socket.writes > 0 {
		t.Errorf("it held %d frames and wrote %d times, want %d and 0", held, socket.writes, want)
	}
	if !s.TryWrite(head, body) || socket.writes != 1 || s.Holds() {
		t.Errorf("it wrote %d times, and Holds is %v", socket.writes, s.Holds())
	}
}
