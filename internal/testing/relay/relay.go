// Package relay stands in a test's connections on loopback, to show what
// crosses them and to damage it.
package relay

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A Damage gives what to pass on in place of a TLS record, and whether to hang up after that.
type Damage func(record []byte) (instead []byte, hangUp bool)

// Damages are the ways in which a record can go wrong.
var Damages = map[string]Damage{
	"changed": func(r []byte) ([]byte, bool) {
		r[len(r)/2] ^= 1
		return r, false
	},
	"dropped":   func([]byte) ([]byte, bool) { return nil, false },
	"replayed":  func(r []byte) ([]byte, bool) { return slices.Concat(r, r), false },
	"shortened": func(r []byte) ([]byte, bool) { return r[:len(r)/2], false },
	"cut off":   func(r []byte) ([]byte, bool) { return r[:len(r)/2], true },
}

// A Relay carries any number of connections, until its test ends.
type Relay struct {
	t       testing.TB
	damage  Damage
	damaged atomic.Bool
	running sync.WaitGroup

	mu   sync.Mutex
	seen []*bytes.Buffer // for each direction of each connection
}

// New returns a relay. If damage is not nil the connections must be encrypted,
// and it is done once, to the first record of data that is over 4 KiB.
func New(t testing.TB, damage Damage) *Relay {
	r := &Relay{t: t, damage: damage}
	t.Cleanup(r.running.Wait)
	return r
}

// Before returns an address that leads to target through the relay.
func (r *Relay) Before(target string) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		r.t.Fatal(err)
	}
	context.AfterFunc(r.t.Context(), func() { l.Close() })
	r.running.Go(func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			if far, err := net.Dial("tcp", target); err == nil {
				r.carry(near, far)
			} else {
				near.Close()
			}
		}
	})
	return l.Addr().String()
}

// Dial connects to address through the relay, and fails as a direct call would.
func (r *Relay) Dial(_ context.Context, address string, _ time.Duration) (net.Conn, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer l.Close()
	far, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	conn, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		far.Close()
		return nil, err
	}
	near, err := l.Accept()
	if err != nil {
		far.Close()
		conn.Close()
		return nil, err
	}
	r.carry(near, far)
	return conn, nil
}

func (r *Relay) carry(near, far net.Conn) {
	hangUp := func() { _, _ = near.Close(), far.Close() }
	context.AfterFunc(r.t.Context(), hangUp)
	for from, to := range map[net.Conn]net.Conn{near: far, far: near} {
		seen := new(bytes.Buffer)
		r.mu.Lock()
		r.seen = append(r.seen, seen)
		r.mu.Unlock()
		r.running.Go(func() {
			defer hangUp()
			r.pass(to, io.TeeReader(from, lockedWriter{&r.mu, seen}))
		})
	}
}

const (
	greetingSize = 40 // all that comes before TLS
	headerSize   = 5
	dataType     = 23
)

func (r *Relay) pass(to io.Writer, from io.Reader) {
	if r.damage == nil {
		io.Copy(to, from)
		return
	}
	for _, err := io.CopyN(to, from, greetingSize); err == nil; {
		record := make([]byte, headerSize)
		if _, err := io.ReadFull(from, record); err != nil {
			return
		}
		record = append(record, make([]byte, binary.BigEndian.Uint16(record[3:]))...)
		if _, err := io.ReadFull(from, record[headerSize:]); err != nil {
			return
		}
		hangUp := false
		if record[0] == dataType && len(record) > 4<<10 && !r.damaged.Swap(true) {
			record, hangUp = r.damage(record)
		}
		if _, err = to.Write(record); hangUp {
			return
		}
	}
}

// Saw reports whether text has crossed in clear.
func (r *Relay) Saw(text string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.seen, func(b *bytes.Buffer) bool { return bytes.Contains(b.Bytes(), []byte(text)) })
}

// Counts says how many connections and bytes have crossed.
func (r *Relay) Counts() (connections, size int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, b := range r.seen {
		size += b.Len()
	}
	return len(r.seen) / 2, size
}

type lockedWriter struct {
	mu *sync.Mutex
	to io.Writer
}

func (w lockedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.to.Write(p)
}
