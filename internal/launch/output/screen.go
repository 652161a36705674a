package output

import (
	"bytes"
	"io"
	"slices"
	"time"
)

const (
	// promptDelay is how long an unfinished line is kept back before it shows.
	promptDelay = 100 * time.Millisecond
	// patience is how long whole lines wait behind another stream's unfinished one.
	patience = 2 * time.Second
	// maxHeld bounds the bytes kept back. Past it, lines are broken, never dropped.
	maxHeld = 64 << 20

	never time.Duration = 1<<63 - 1
)

// A stream is one rank's standard output or standard error. Times are on the
// Printer's clock.
type stream struct {
	to         io.Writer
	tag        string
	held       []byte
	whole      int // how much of held is finished lines
	heldSince  time.Duration
	wholeSince time.Duration
	ended      bool
}

// A screen is a terminal, a file or a pipe: a place where lines could get mixed.
type screen struct {
	open    *stream   // whose line has been shown only in part
	waiting []*stream // those that hold anything, oldest first
	held    int
	buf     []byte
}

// add takes more of a stream. No data means that the stream has ended.
func (s *screen) add(st *stream, data []byte, now time.Duration) {
	if len(st.held) == 0 && len(data) > 0 {
		st.heldSince = now
		s.waiting = append(s.waiting, st)
	}
	if st.whole == 0 {
		st.wholeSince = now
	}
	if newline := bytes.LastIndexByte(data, '\n'); newline >= 0 {
		st.whole = len(st.held) + newline + 1
	}
	st.held = append(st.held, data...)
	s.held += len(data)
	if len(data) == 0 {
		st.ended, st.whole = true, len(st.held)
	}
}

// advance shows all that is due, and returns when more will be. With force,
// everything is due.
func (s *screen) advance(now time.Duration, force bool) (next time.Duration) {
	force = force || s.held > maxHeld
	if st := s.open; st != nil && st.whole > 0 {
		s.show(st, st.whole, now)
	} else if st != nil && len(st.held) > 0 {
		s.show(st, len(st.held), now)
	}
	next = never
	for _, st := range s.waiting {
		if due := st.wholeSince + patience; st.whole > 0 && (force || s.free() || now >= due) {
			s.show(st, st.whole, now)
		} else if st.whole > 0 {
			next = min(next, due)
		}
	}
	for _, st := range s.waiting {
		if len(st.held) == 0 || !force && !s.free() {
			continue
		}
		if due := st.heldSince + promptDelay; force || now >= due {
			s.show(st, len(st.held), now)
		} else {
			next = min(next, due)
		}
	}
	s.waiting = slices.DeleteFunc(s.waiting, func(st *stream) bool { return len(st.held) == 0 })
	return next
}

func (s *screen) free() bool { return s.open == nil || s.open.ended }

// show writes the first n bytes that st holds: its whole lines, or everything.
// n must be positive.
func (s *screen) show(st *stream, n int, now time.Duration) {
	if s.open != st {
		s.endLine()
	}
	text := st.held[:n]
	if st.tag != "" {
		s.buf = s.buf[:0]
		for line := range bytes.Lines(text) {
			if s.open != st {
				s.buf = append(s.buf, st.tag...)
			}
			s.buf = append(s.buf, line...)
			s.open = nil
		}
		text = s.buf
	}
	_, _ = st.to.Write(text) // the Printer's writers report their own errors
	s.open = st
	if text[len(text)-1] == '\n' {
		s.open = nil
	}
	s.held -= n
	st.held = append([]byte(nil), st.held[n:]...)
	st.whole = 0
	st.heldSince = now
}

// endLine finishes a line that has been shown in part.
func (s *screen) endLine() {
	if s.open != nil {
		_, _ = io.WriteString(s.open.to, "\n")
		s.open = nil
	}
}
