package link

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"syscall"
	"testing"

	"github.com/shmcomm/shmcomm/internal/frame"
)

// A trickle is a socket that moves a random amount each time, often nothing.
type trickle struct {
	wire   bytes.Buffer
	random *rand.Rand
	ended  bool
}

func (s *trickle) some(n int) int { return s.random.IntN(n+1) >> s.random.IntN(3) }

func (s *trickle) read(p []byte) (int, error) {
	if s.ended && s.wire.Len() == 0 {
		return 0, io.EOF
	}
	return copy(p, s.wire.Next(s.some(len(p)))), nil
}

func (s *trickle) write(first, second []byte) (int, error) {
	all := append(bytes.Clone(first), second...)
	return s.wire.Write(all[:s.some(len(all))])
}

func (*trickle) wantRoom(bool)    {}
func (*trickle) setBuffered(bool) {}
func (*trickle) close()           {}

// readFrame takes bodies straight from the socket whenever it may.
func readFrame(s *Stream) (head, body []byte, err error) {
	for {
		raw, part, missing, err := s.Peek()
		if err != nil {
			return nil, nil, err
		}
		var room []byte
		if raw != nil {
			head, body = bytes.Clone(raw), append(body, part...)
			s.Release()
			if missing == 0 {
				return head, body, nil
			}
			room = make([]byte, missing)
		}
		n, _, err := s.Fill(room)
		if err != nil {
			return nil, nil, err
		}
		if room != nil {
			body = append(body, room[:n]...)
			if n == missing {
				return head, body, nil
			}
		}
	}
}

func TestFramesSurvivePartialReadsAndWrites(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	socket := &trickle{random: rand.New(source)}
	writer, reader := &Stream{socket: socket}, &Stream{socket: socket}
	var frames [][2][]byte
	for range 500 {
		head, body := make([]byte, 1+socket.some(maxHead-1)), make([]byte, socket.some(4*readAhead)>>socket.some(12))
		source.Read(head)
		source.Read(body)
		for !writer.TryWrite(head, body) {
		}
		frames = append(frames, [2][]byte{head, body})
	}
	for writer.Unsent() > 0 {
		writer.Flush()
	}
	socket.ended = true
	for i, want := range frames {
		if head, body, err := readFrame(reader); err != nil || !bytes.Equal(head, want[0]) || !bytes.Equal(body, want[1]) {
			t.Fatalf("frame %d differs (%v)", i, err)
		}
	}
}

// A stub is a socket that does as a test says.
type stub struct {
	trickle
	onRead  func(p []byte) (int, error)
	onWrite func() (int, error)
}

func (s *stub) read(p []byte) (int, error)     { return s.onRead(p) }
func (s *stub) write(_, _ []byte) (int, error) { return s.onWrite() }

func TestAReadErrorIsSticky(t *testing.T) {
	errs := []error{syscall.ECONNRESET, io.EOF}
	s := &Stream{socket: &stub{onRead: func([]byte) (int, error) {
		err := errs[0]
		errs = errs[1:]
		return 0, err
	}}}
	for range 2 {
		if _, _, err := s.Fill(nil); err != syscall.ECONNRESET {
			t.Errorf("got %v", err)
		}
	}
}

func TestAResetThatAWriteTookIsNotReadAsAHangUp(t *testing.T) {
	writing, read := make(chan struct{}), make(chan struct{})
	s := &Stream{socket: &stub{
		onWrite: func() (int, error) {
			close(writing)
			<-read
			return 0, syscall.ECONNRESET
		},
		onRead: func([]byte) (int, error) {
			<-writing
			close(read)
			return 0, io.EOF
		},
	}}
	go s.TryWrite([]byte{1}, nil)
	if _, _, err := s.Fill(nil); err != syscall.ECONNRESET {
		t.Errorf("got %v", err)
	}
}

func TestUnsentCountsWhatWaitsForFlush(t *testing.T) {
	s := &Stream{socket: &stub{onWrite: func() (int, error) { return 5, nil }}}
	s.TryWrite([]byte{1}, make([]byte, 6))
	for _, want := range []int{10, 5, 0} {
		if s.Unsent() != want {
			t.Errorf("%d bytes are unsent, want %d", s.Unsent(), want)
		}
		s.Flush()
	}
}

func FuzzStream(f *testing.F) {
	f.Add([]byte("\x01\x00\x00\x00\x02\x00\x00\x00abc"))
	f.Add([]byte("\xff\xff\xff\xff\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, wire []byte) {
		s := &Stream{socket: &trickle{wire: *bytes.NewBuffer(wire), random: rand.New(rand.NewPCG(1, 1)), ended: true}}
		for read := 0; ; {
			head, body, err := readFrame(s)
			if errors.Is(err, io.EOF) || errors.Is(err, frame.ErrBad) {
				return
			}
			read += prefixSize + len(head) + len(body)
			if err != nil || read > len(wire) {
				t.Fatalf("read %d bytes of %d: %v", read, len(wire), err)
			}
		}
	})
}

func TestAFrameLikeTheLastTakesOneRead(t *testing.T) {
	const size = 30000
	frame := append(new(Stream).appendFront(nil, []byte{1}, size), make([]byte, size)...)
	var wire bytes.Buffer
	reads := 0
	s := &Stream{socket: &stub{onRead: func(p []byte) (int, error) {
		reads++
		return wire.Read(p)
	}}}
	for i, want := range []int{2, 1, 1} {
		wire.Write(frame)
		reads = 0
		for _, body, _, _ := s.Peek(); len(body) < size; _, body, _, _ = s.Peek() {
			if _, _, err := s.Fill(nil); err != nil {
				t.Fatal(err)
			}
		}
		s.Release()
		if reads != want {
			t.Errorf("frame %d took %d reads, want %d", i, reads, want)
		}
	}
}
