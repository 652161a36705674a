// Package control is the conversation between shmrun, or package spawn, and a rank that
// uses the library: one JSON object a line, over a socket that the rank inherits.
// End-of-file tells each side that the other has gone.
//
// Unknown kinds and fields are ignored, so either side may be the newer one.
package control

import (
	"bufio"
	"encoding/json"
	"io"
	"sync"
	"time"
)

// Kind says what a Message means.
type Kind string

// From a rank.
const (
	Joining   Kind = "joining"   // it now needs every other rank to join
	Started   Kind = "started"   // start-up is over, so the others would notice its death
	Left      Kind = "left"      // it closed the world
	Failed    Kind = "failed"    // the job must end; see Message.Failure
	State     Kind = "state"     // the answer to Query; see Message.Waits
	Stillness Kind = "stillness" // a State, unasked, since Message.Still has changed
	Stats     Kind = "stats"     // totals so far; each replaces the one before
	Trace     Kind = "trace"     // further events
	Flushed   Kind = "flushed"   // the answer to Flush
	// Hindered says that a call has failed because of Failure.Blame. The program
	// may cope with that; if it exits non-zero instead, it is not the cause.
	Hindered Kind = "hindered"
	// ProfileLost says that a profile could not be written; the rank has printed why.
	// The other ranks carry on, but the job does not end with exit code 0.
	ProfileLost Kind = "profile-lost"
)

// From shmrun.
const (
	Query Kind = "query" // say what you are waiting in
	Flush Kind = "flush" // the job is ending: send events and totals, write profiles
)

// Stop is from package spawn: abort, because of Failure.Cause.
const Stop Kind = "stop"

// Message is one line of the conversation.
type Message struct {
	Kind    Kind     `json:"kind"`
	Failure *Failure `json:"failure,omitempty"`
	Waits   []Wait   `json:"waits,omitempty"`
	// Entered counts the collectives that the rank has begun, by Wait.CommID.
	Entered map[uint64]uint64 `json:"entered,omitempty"`
	// Still says that the rank has long been waiting, with nothing moving and no computing.
	Still bool `json:"still,omitempty"`

	// These come only with a State.
	Unreceived     []string `json:"unreceived,omitempty"` // the first messages that no receive has matched, in words
	MoreUnreceived int      `json:"moreUnreceived,omitempty"`
	Places         []string `json:"places,omitempty"` // in the program
	Host           string   `json:"host,omitempty"`
	Process        int      `json:"process,omitempty"`

	// Sent is when, in Unix nanoseconds on the sender's host.
	Sent   int64   `json:"sent,omitempty"`
	Totals *Totals `json:"totals,omitempty"`
	Events []Event `json:"events,omitempty"`
	// Encrypt comes with Joining, and says whether the rank's TCP connections will be under TLS.
	Encrypt bool `json:"encrypt,omitempty"`
}

// Failure is why a rank ends the job. The rank does not print it; shmrun does.
type Failure struct {
	Cause string `json:"cause"` // may span lines, as a panic's stack does
	// Blame is the rank whose abort, death or leaving led to this failure, or
	// Nobody if the failure is the rank's own.
	Blame int `json:"blame"`
	Code  int `json:"code"` // the exit code that stands for it; never 0
	// Agreed is nil unless all the ranks of a communicator were given the failure, as by spmd.Agree.
	Agreed *Agreed `json:"agreed,omitempty"`
	// Err is the error as comm.SendValue encodes it. Only a worker of package spawn gives it.
	Err []byte `json:"err,omitempty"`
}

// Agreed says whose a Failure is.
type Agreed struct {
	Owner int    `json:"owner"`
	Cause string `json:"cause"` // without the words that name the owner
}

// Wait is one blocked call.
type Wait struct {
	Call   string `json:"call"` // "Recv", or "Allreduce(8 × float64, Sum)"
	Comm   string `json:"comm"` // "world", or a name derived from it
	CommID uint64 `json:"commID"`
	// Peer is the world rank waited for; Nobody means any member.
	Peer int `json:"peer"`
	// Tag is "7" or "any"; it is empty in a collective.
	Tag string `json:"tag,omitempty"`
	// Collective numbers the call on its communicator, from 1; 0 is point-to-point.
	Collective uint64        `json:"collective,omitempty"`
	Members    []int         `json:"members,omitempty"` // world ranks, for a collective
	For        time.Duration `json:"for"`
	Guests     bool          `json:"guests,omitempty"` // the communicator has ranks of another job
}

// Totals sums up a rank's calls.
type Totals struct {
	Calls   int64         `json:"calls"`
	Bytes   int64         `json:"bytes"`
	Waiting time.Duration `json:"waiting"`
	// WaitedFor is the part of Waiting spent on each world rank.
	WaitedFor map[int]time.Duration `json:"waitedFor,omitempty"`
}

// Event is one finished call.
type Event struct {
	Name     string        `json:"name"` // as in the API: "Send", "Allreduce"
	Comm     string        `json:"comm"`
	Start    int64         `json:"start"` // Unix nanoseconds on the rank's host
	Duration time.Duration `json:"duration"`
	Peer     int           `json:"peer"` // peer or root in Comm; negative if none
	Tag      int           `json:"tag"`  // negative if none
	Bytes    int64         `json:"bytes"`
	Way      string        `json:"way,omitempty"` // by which the message that it received came
}

// maxLine bounds what a broken peer can make the reader buffer.
const maxLine = 64 << 20

// Conn is one end of the conversation. Any goroutine may Send; one may Receive.
type Conn struct {
	stream  io.ReadWriter
	lines   *bufio.Scanner
	sending sync.Mutex
}

// NewConn leaves the closing of stream to its caller.
func NewConn(stream io.ReadWriter) *Conn {
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxLine)
	return &Conn{stream: stream, lines: lines}
}

// Send writes one message.
func (c *Conn) Send(m Message) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	m.Sent = time.Now().UnixNano()
	return json.NewEncoder(c.stream).Encode(m)
}

// Receive waits for the next message. It returns io.EOF once the peer has gone.
func (c *Conn) Receive() (Message, error) {
	var m Message
	if !c.lines.Scan() {
		if err := c.lines.Err(); err != nil {
			return m, err
		}
		return m, io.EOF
	}
	err := json.Unmarshal(c.lines.Bytes(), &m)
	return m, err
}
