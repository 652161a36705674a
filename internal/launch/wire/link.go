package wire

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	greetingPrefix = "shmrun agent, protocol "
	protocol       = "3" // raise it with any change that an older agent would misread
	maxNoise       = 1 << 20

	pingsPerTimeout = 5
)

// A Link is one end of the conversation. Any goroutine may Send; one may Receive.
type Link struct {
	in      *bufio.Reader
	out     io.Writer
	decoder *gob.Decoder
	encoder *gob.Encoder
	sending sync.Mutex
	heard   atomic.Bool // a message has come since KeepAlive last looked
	paused  atomic.Bool
}

// NewLink talks over a pair of streams.
func NewLink(r io.Reader, w io.Writer) *Link {
	in := bufio.NewReaderSize(r, 2*ChunkBytes)
	return &Link{in: in, out: w, decoder: gob.NewDecoder(in), encoder: gob.NewEncoder(w)}
}

// Greet announces the agent and its protocol. It must come before any Send.
func (l *Link) Greet() error {
	_, err := io.WriteString(l.out, greetingPrefix+protocol+"\n")
	return err
}

// ErrTerminal means that the agent's output passes through a terminal, which changes bytes.
var ErrTerminal = errors.New("the connection has a terminal, which would garble it: take ssh's -t or RequestTTY away")

// AwaitGreeting skips whatever a login shell prints before the agent starts.
func (l *Link) AwaitGreeting() error {
	for skipped := 0; skipped < maxNoise; {
		line, err := l.in.ReadSlice('\n')
		if err != nil && err != bufio.ErrBufferFull {
			return err
		}
		if _, version, found := strings.Cut(string(line), greetingPrefix); found {
			if strings.HasSuffix(version, "\r\n") {
				return ErrTerminal
			}
			if version != protocol+"\n" {
				return fmt.Errorf("its shmrun speaks protocol %.20q and this one %q: install the same version on both", version, protocol)
			}
			return nil
		}
		skipped += len(line)
	}
	return fmt.Errorf("it printed %d bytes that are not from shmrun", maxNoise)
}

// Send writes one message. A broken link is left for Receive to report.
func (l *Link) Send(m Message) {
	l.sending.Lock()
	defer l.sending.Unlock()
	_ = l.encoder.Encode(&m)
}

// Receive waits for the next message.
func (l *Link) Receive() (Message, error) {
	for {
		var m Message
		if err := l.decoder.Decode(&m); err != nil {
			return m, err
		}
		l.heard.Store(true)
		if m.Kind != ping {
			return m, nil
		}
	}
}

// Pause says whether silence is to be expected, as it is from a suspended launcher.
func (l *Link) Pause(paused bool) { l.paused.Store(paused) }

// KeepAlive pings the other end, which must call it too, and returns an error once
// that has been silent for timeout. It returns nil when ctx ends. It counts
// ticks rather than reading a clock, so time for which this process was itself
// stopped is not held against the other end.
func (l *Link) KeepAlive(ctx context.Context, timeout time.Duration) error {
	ticks := time.NewTicker(max(timeout/pingsPerTimeout, time.Millisecond))
	defer ticks.Stop()
	var pinging atomic.Bool // one ping at a time, since a write to a dead link blocks
	for missed := 0; missed < pingsPerTimeout; missed++ {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks.C:
		}
		if !pinging.Swap(true) {
			go func() {
				l.Send(Message{Kind: ping})
				pinging.Store(false)
			}()
		}
		if l.heard.Swap(false) || l.paused.Load() {
			missed = -1
		}
	}
	return fmt.Errorf("the connection has been silent for %v", timeout)
}
