package control

import (
	"maps"
	"sync"
	"time"

	"github.com/shmcomm/shmcomm/internal/fault"
)

// batch is how many events a rank holds before it stops to send them.
const batch = 4096

// A Recorder collects events and totals. Any goroutine may use it.
type Recorder struct {
	send         func(Message)
	trace, stats bool

	flushing sync.Mutex // keeps messages in the order in which they were cut
	mu       sync.Mutex
	events   []Event
	totals   Totals
	changed  bool
	lastCall time.Time // when it ended
}

// NewRecorder returns a recorder that reports through send.
func NewRecorder(send func(Message), trace, stats bool) *Recorder {
	return &Recorder{send: send, trace: trace, stats: stats, totals: Totals{WaitedFor: map[int]time.Duration{}}}
}

// Call records a call that began at start and has just ended.
func (r *Recorder) Call(start time.Time, name, comm string, peer, tag, size int, way string) {
	event := Event{Name: name, Comm: comm, Start: start.UnixNano(), Duration: time.Since(start), Peer: peer, Tag: tag, Bytes: int64(size), Way: way}
	r.mu.Lock()
	r.changed = true
	r.lastCall = start.Add(event.Duration)
	r.totals.Calls++
	r.totals.Bytes += event.Bytes
	if r.trace {
		r.events = append(r.events, event)
	}
	full := len(r.events) >= batch
	r.mu.Unlock()
	if full {
		r.Flush()
	}
}

// Waited records time spent waiting for a world rank, or for fault.Nobody. Only what follows
// the rank's last call counts: before that another goroutine was at work, and this one only listening.
func (r *Recorder) Waited(rank int, d time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changed = true
	d = min(d, time.Since(r.lastCall))
	r.totals.Waiting += d
	if rank != fault.Nobody {
		r.totals.WaitedFor[rank] += d
	}
}

// Flush sends what has been recorded since the last one.
func (r *Recorder) Flush() {
	r.flushing.Lock()
	defer r.flushing.Unlock()
	r.mu.Lock()
	events, totals, changed := r.events, r.totals, r.changed
	totals.WaitedFor = maps.Clone(totals.WaitedFor)
	r.events, r.changed = nil, false
	r.mu.Unlock()

	if len(events) > 0 {
		r.send(Message{Kind: Trace, Events: events})
	}
	if r.stats && changed {
		r.send(Message{Kind: Stats, Totals: &totals})
	}
}
