package link

import (
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/list"
)

// A Link is the one connection to a peer on another host, dialled by whichever side first needs it.
//
//	idle --> dialling --verdictAccepted--> up --> down
//	 ^ |        |                          ^
//	 | +--------+--it dials--> unconfirmed-+ frame.Hello
//	 +-----------it hangs up-------+
//
// A dialler may still fail after the verdict, for reasons of its own. So the
// acceptor sends no message, and takes no hang-up for a death, until the hello.
type Link struct {
	Owner   any
	Address string

	network *Network
	peer    Identity
	secret  string
	meeting uint64

	state   state
	wanted  bool // it is to be dialled whenever it is idle
	short   bool // this rank lacked the means for its last call, so the peer's may take its place
	givenUp bool // it is down though the peer did not leave
	attempt int  // counts spells of dialling, so that an earlier one's goroutine gives up
	stream  *Stream

	leaving, saidBye bool // this rank is to send frame.Bye; it has
	heardBye         bool

	// A message is delivered once the peer has read it. Every frame says how many
	// its sender has read, so frame.Ack goes only if nothing else has.
	lastSent           [frame.Unmatched + 1]uint64 // the stream's count after each traffic's last message
	owesAck, ackListed bool

	burst burst

	// See renew.go.
	renewal *renewal
	flight  []byte // if not nil, it waits for room

	// See job.go.
	writing, reading     bool
	readable, flushable  bool
	readFailed, readLast bool
	node                 list.Node[Link]
}

type state uint8

const (
	idle state = iota
	dialling
	unconfirmed
	up
	down
)

// Open reports whether there is a connection.
func (l *Link) Open() bool { return l.state == unconfirmed || l.state == up }

// Up reports whether both ends have confirmed it.
func (l *Link) Up() bool { return l.state == up }

// Wanted reports whether Connect has been called.
func (l *Link) Wanted() bool { return l.wanted }

// HasRoom reports whether a frame may be written now.
func (l *Link) HasRoom() bool { return l.state == up && !l.writing && l.stream.Unsent() == 0 }

// A Pace says how soon a frame must go.
type Pace uint8

const (
	Now      Pace = iota
	Followed      // another follows at once
	InBurst       // its call does not wait, so another may follow; see burst.go
)

// Write sends a frame whole, or reports false if it cannot now. It dials if need be.
func (l *Link) Write(h *frame.Head, body []byte, pace Pace) bool {
	switch {
	case l.saidBye:
		return true // bytes after the goodbye would make the peer reset, not hang up
	case !l.Open():
		l.Connect()
		return l.network.leaving
	case !l.HasRoom() && !(l.state == unconfirmed && l.leaving):
		return false
	}
	// Answers to frames that came together share a write too.
	hold := !l.leaving && (pace == InBurst && l.joinsBurst() || pace == Followed || l.network.reading == l)
	if !(hold && l.stream.Hold(h.Bytes(), body)) {
		written := l.stream.TryWrite(h.Bytes(), body)
		if l.wrote(); !written {
			return false
		}
	}
	l.took(h)
	return true
}

// took notes that the stream has taken a frame.
func (l *Link) took(h *frame.Head) {
	l.owesAck, l.saidBye = false, h.Kind == frame.Bye
	if h.Kind == frame.Eager || h.Kind == frame.Data {
		l.lastSent[h.Traffic] = l.stream.Sent()
	}
}

// wrote follows a write, whose call may return without waiting for the rest of it to go.
func (l *Link) wrote() {
	if l.burst.listed {
		l.burst.lastSend = l.network.now() // a write is no pause of the program's
	}
	if l.stream.Unsent() > 0 {
		l.network.Reader.RemindLocked(true)
	}
	l.renewIfDue()
}

// Push writes the frames that are held, and reports whether the socket has all that was written.
func (l *Link) Push() bool {
	if l.holds() {
		l.stream.Push()
		l.wrote()
	}
	return l.Open() && !l.writing && l.stream.Unsent() == 0
}

func (l *Link) holds() bool { return !l.writing && l.Open() && l.stream.Holds() }

// Unacknowledged reports whether the peer may not have read some message of that traffic.
func (l *Link) Unacknowledged(t frame.Traffic) bool {
	return l.Open() && l.stream.Acknowledged() < l.lastSent[t]
}

func (l *Link) oweAck() {
	l.owesAck = true
	if n := l.network; !l.ackListed {
		l.ackListed, n.acks = true, append(n.acks, l)
		n.Reader.RemindLocked(false)
	}
}

// Leave reports whether the caller is to send frame.Bye, which is once for an open link.
func (l *Link) Leave() bool {
	due := l.Open() && !l.leaving
	l.leaving = l.leaving || due
	return due
}

// Close is for a peer that has gone.
func (l *Link) Close(fate Fate) {
	if l.state != down {
		l.givenUp = fate != Left
		l.drop(down)
	}
}

func (l *Link) drop(next state) {
	if l.Open() {
		l.network.Reader.SettleLocked()
		l.stream.Close()
	}
	if l.renewal != nil {
		close(l.renewal.flights)
	}
	l.setJobs(false, false)
	l.state, l.stream, l.readFailed, l.renewal, l.flight = next, nil, false, nil, nil
}

// fail is for a connection that has ended or gone wrong.
func (l *Link) fail(err error) {
	if l.state == unconfirmed && !l.leaving && !errors.Is(err, ErrTampered) {
		if l.drop(idle); l.wanted {
			l.Connect()
		}
		l.network.Observer.HungUpLocked(l)
		return
	}
	switch ended := l.network.Observer.EndedLocked; {
	case l.heardBye || l.leaving && l.state == unconfirmed:
		ended(l, Left, "")
	case errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE):
		ended(l, Dead, "")
	case errors.Is(err, frame.ErrBad) || errors.Is(err, ErrTampered):
		ended(l, Dead, fmt.Sprintf("was cut off: %v", err))
	case isShortage(err):
		ended(l, Unreachable, fmt.Sprintf("cannot be reached from here: %v", err))
	default:
		ended(l, Dead, fmt.Sprintf("at %s cannot be reached: %v", l.Address, err))
	}
}
