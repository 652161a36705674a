package boot

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/shmcomm/shmcomm/internal/link"
)

// A note is one message of a meeting. Exactly one field is set, and they come
// in this order, but for Failure, which either side may send at any time.
type note struct {
	Hello   *hello     `json:",omitempty"` // from a guest
	Welcome *welcome   `json:",omitempty"` // from the chair, at once
	Ready   *ready     `json:",omitempty"` // from a guest; at the rendezvous, one for each rank of its host
	Branch  *branch    `json:",omitempty"` // from rank 0 to a leader, when all are ready
	Layout  *layout    `json:",omitempty"` // from a leader's parent, or from a host's chair
	Receipt *struct{}  `json:",omitempty"` // from a leader to rank 0, for the layout
	Start   *struct{}  `json:",omitempty"` // from rank 0, when it has every receipt
	Failure *PeerError `json:",omitempty"`
}

type hello struct {
	Size     int
	Encrypt  bool
	Sources  string        // of the user's secret
	Patience time.Duration // what is left of the guest's join timeout
}

type welcome struct {
	Chair int
	ID    uint64
	// Secret replaces that of a one-host job, which may be easy to guess. It
	// never crosses a network.
	Secret string
	// BoundIP is where the chair listens for ranks, or empty for everywhere.
	BoundIP string
	// ReachedIP is where this guest reached the rendezvous.
	ReachedIP string
}

// A ready is a rank's report. A host's leader passes each on to the rendezvous.
type ready struct {
	Rank     int
	IP       string // of its listener; empty for any address of rank 0's machine
	Port     int
	Leader   int
	Patience time.Duration // as in hello; the leader puts in the least on its host
	CPUs     []int         `json:",omitempty"` // only to the leader
}

// maxNote is ample for the layout of the largest job.
const maxNote = 16 << 20

// A line is a connection to another rank during start-up. A note is framed by
// its length, because reading ahead would lose the descriptors that may follow.
type line struct {
	conn net.Conn
	rank int
}

// lastWordsTimeout is how long a rank whose start-up has failed may take to say why.
const lastWordsTimeout = time.Second

// newLine takes over conn. Once start-up has ended, its reads fail at once, and
// its writes after lastWordsTimeout.
func (j *joiner) newLine(conn net.Conn, rank int) *line {
	context.AfterFunc(j.ctx, func() {
		conn.SetReadDeadline(time.Now())
		conn.SetWriteDeadline(time.Now().Add(lastWordsTimeout))
	})
	l := &line{conn, rank}
	defer j.noteMet(rank)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, l)
	if j.failure != nil {
		l.send(note{Failure: j.failure}) // it is the first note, so there is room for it
	}
	return l
}

// anyChair is how a chair names itself. Its guests know no job ID yet, so the secret alone tells jobs apart.
var anyChair link.Identity

// introduce runs the handshake, and closes conn if that fails.
func (j *joiner) introduce(ctx context.Context, conn net.Conn, secret link.Secret, peer link.Identity) (net.Conn, error) {
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	admitted, err := link.Introduce(conn, secret, link.Identity{Rank: j.rank}, peer)
	if !stop() {
		return nil, fmt.Errorf("%v accepted the connection and did not answer", conn.RemoteAddr())
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return admitted, nil
}

// greet is a guest's first exchange with the chair.
func (j *joiner) greet(l *line) (*welcome, error) {
	l.send(note{Hello: &hello{Size: j.size, Encrypt: j.network.Encrypt, Sources: j.given.sources(), Patience: time.Until(j.deadline)}}) // receive reports a broken line better
	return receive(l, func(n note) *welcome { return n.Welcome })
}

func (l *line) send(n note) error { return sendToAll([]*line{l}, n) }

// sendToAll encodes a note once, and writes it to all the lines side by side.
func sendToAll(lines []*line, n note) error {
	body, err := json.Marshal(n)
	if err != nil {
		return err
	}
	framed := append(binary.LittleEndian.AppendUint32(nil, uint32(len(body))), body...)
	errs := make([]error, len(lines))
	var writers sync.WaitGroup
	for i, l := range lines {
		writers.Go(func() {
			_, err := l.conn.Write(framed)
			errs[i] = l.blame(err)
		})
	}
	writers.Wait()
	return cmp.Or(errs...)
}

// receive waits for the next note, of which part picks the field that is due.
func receive[T any](l *line, part func(note) *T) (*T, error) { return receiveRest(l, nil, part) }

// receiveRest is receive for a note whose start has been read.
func receiveRest[T any](l *line, start []byte, part func(note) *T) (*T, error) {
	var length uint32
	if err := binary.Read(io.MultiReader(bytes.NewReader(start), l.conn), binary.LittleEndian, &length); err != nil {
		return nil, l.blame(err)
	}
	if length > maxNote {
		return nil, fmt.Errorf("rank %d sent a start-up message of %d bytes: the limit is %d", l.rank, length, maxNote)
	}
	body := make([]byte, length)
	if _, err := io.ReadFull(l.conn, body); err != nil {
		return nil, l.blame(err)
	}
	var n note
	err := json.Unmarshal(body, &n)
	switch {
	case n.Failure != nil:
		return nil, n.Failure
	case err != nil || part(n) == nil:
		return nil, fmt.Errorf("rank %d sent a start-up message that is garbled or out of turn", l.rank)
	}
	return part(n), nil
}

func receiveLayout(l *line) (*layout, error) {
	return receive(l, func(n note) *layout { return n.Layout })
}

// unknownRank is a host's leader that has not yet said who it is.
const unknownRank = -1

// errLeaderGone is a broken line to an unknownRank.
var errLeaderGone = errors.New("the rank that leads this host went away while the job was starting")

// blame turns an error on the connection into the peer's fault.
func (l *line) blame(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, link.ErrTampered):
		return fmt.Errorf("lost touch with rank %d while the job was starting: %w", l.rank, err)
	case l.rank == unknownRank:
		return errLeaderGone
	}
	return &PeerError{Rank: l.rank}
}
