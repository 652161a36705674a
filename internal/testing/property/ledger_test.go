package property

import (
	"encoding/binary"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/comm"
)

// A ledger records every send and receive of a job, by one clock, so that they
// can be checked afterwards.
type ledger struct {
	clock atomic.Int64

	mu       sync.Mutex
	sends    []*send
	receives []*receive
	// The run is over when no goroutine is sending, and every message is in.
	senders, outstanding int
	over                 func()
}

// A span holds the moment at which a call took its place in the order of matching.
type span struct{ from, until int64 }

func (s span) before(other span) bool { return s.until < other.from }

type send struct {
	span
	id, source, to, tag, size int
	succeeded                 bool
}

type receive struct {
	span
	rank, source, tag int // the last two may be wildcards
	got               *send
}

func (r *receive) accepts(s *send) bool {
	return r.rank == s.to && (r.source == comm.AnySource || r.source == s.source) && (r.tag == comm.AnyTag || r.tag == s.tag)
}

func (l *ledger) now() int64 { return l.clock.Add(1) }

func (l *ledger) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	if l.senders == 0 && l.outstanding <= 0 {
		l.over()
	}
}

// Messages are told apart by their contents, and empty ones by a tag of their own.
const (
	sharedTags = 3
	idSize     = 4
)

// begin records a send, and fills its message in.
func (l *ledger) begin(source, to, tag int, message []byte) *send {
	s := &send{source: source, to: to, tag: tag, size: len(message)}
	l.update(func() {
		s.id, l.sends = len(l.sends), append(l.sends, s)
		if len(message) == 0 {
			s.tag = sharedTags + s.id
		}
	})
	if len(message) > 0 {
		binary.LittleEndian.PutUint32(message, uint32(s.id))
	}
	for i := idSize; i < len(message); i++ {
		message[i] = byte(s.id + i%251)
	}
	s.from = l.now()
	return s
}

func (l *ledger) succeed(s *send) {
	l.update(func() {
		s.succeeded = true
		l.outstanding++
	})
}

// deliver records what a receive got, and checks that it is whole.
func (l *ledger) deliver(r *receive, status comm.Status, buf []byte) (err error) {
	id := status.Tag - sharedTags
	if status.Count > 0 {
		id = int(binary.LittleEndian.Uint32(buf))
	}
	l.update(func() {
		if id < 0 || id >= len(l.sends) {
			err = fmt.Errorf("%+v is no message that was sent", status)
			return
		}
		r.got, l.receives = l.sends[id], append(l.receives, r)
		l.outstanding--
	})
	if err != nil {
		return err
	}
	if s := r.got; status != (comm.Status{Source: s.source, Tag: s.tag, Count: s.size}) || !r.accepts(s) {
		return fmt.Errorf("a receive from %d with tag %d got message %d as %+v", r.source, r.tag, id, status)
	}
	for i := idSize; i < len(buf); i++ {
		if want := byte(id + i%251); i < status.Count && buf[i] != want || i >= status.Count && buf[i] != 0 {
			return fmt.Errorf("message %d, of %d bytes, left %#x at byte %d", id, status.Count, buf[i], i)
		}
	}
	return nil
}

// check is for a run that has ended.
func (l *ledger) check() error {
	arrivals := make([]int, len(l.sends))
	for _, r := range l.receives {
		arrivals[r.got.id]++
	}
	for id, s := range l.sends {
		if s.succeeded && arrivals[id] != 1 || !s.succeeded && arrivals[id] != 0 {
			return fmt.Errorf("%+v arrived %d times", *s, arrivals[id])
		}
	}
	for _, early := range l.receives {
		for _, late := range l.receives {
			first, second := late.got, early.got
			if early.before(late.span) && first.source == second.source && first.before(second.span) && early.accepts(first) {
				return fmt.Errorf("%+v got %+v, and left the earlier %+v to the later %+v", *early, *second, *first, *late)
			}
		}
	}
	return nil
}
