package boot

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/link"
)

// A meeting is the rendezvous, or the gathering of a host's ranks, as seen by
// its chair: the rank that listens. The ranks that dial it are its guests.
type meeting struct {
	j         *joiner
	listeners []net.Listener
	agenda
	changed chan struct{} // wakes await
	over    chan struct{}
	serving sync.WaitGroup

	mu       sync.Mutex
	guests   map[int]*line
	ready    map[int]*ready
	deadline time.Time    // the earliest of any rank here
	refused  string       // the last handshake that was refused, and why
	receipts map[int]bool // of the leaders that have the layout
	stage    stage
}

type stage int

const (
	gathering stage = iota
	complete        // all are ready, so a caller is too late to matter
	dismissed       // and a guest may hang up
)

// An agenda is what differs between the two kinds of meeting.
type agenda struct {
	secret  link.Secret
	vet     func(net.Conn) error // before the handshake
	welcome func(net.Conn) *welcome
	// passOn, if set, gets each report, and the earliest deadline of any rank here.
	passOn func(r ready, deadline time.Time)
}

// chair starts admitting guests on listeners, which it takes over.
func (j *joiner) chair(a agenda, listeners ...net.Listener) *meeting {
	m := &meeting{
		j: j, listeners: listeners, agenda: a,
		changed: make(chan struct{}, 1), over: make(chan struct{}),
		guests: map[int]*line{}, ready: map[int]*ready{}, receipts: map[int]bool{}, deadline: j.deadline,
	}
	server := link.Server{
		SecretOf: func(link.Identity) (link.Secret, bool) { return a.secret, true },
		Vet:      a.vet,
		Refused:  m.noteRefusal,
		Admitted: m.handle,
	}
	for _, l := range listeners {
		m.serving.Go(func() { server.Serve(lingering{l, m.over}) })
	}
	return m
}

// lingering hides that a listener is closed until the meeting is over, so that
// the address comes free while Serve still leaves the guests connected.
type lingering struct {
	net.Listener
	over <-chan struct{}
}

func (l lingering) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if errors.Is(err, net.ErrClosed) {
		<-l.over
	}
	return conn, err
}

func (l lingering) SyscallConn() (syscall.RawConn, error) {
	return l.Listener.(syscall.Conn).SyscallConn()
}

func (m *meeting) close() {
	closeAll(m.listeners)
	close(m.over)
	m.serving.Wait()
}

func closeAll(listeners []net.Listener) {
	for _, l := range listeners {
		l.Close()
	}
}

// update runs change under m.mu, and wakes await.
func (m *meeting) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

// noteRefusal keeps what may explain a missing rank. A stranger does not end
// start-up, but only a caller that has proved the secret can disagree on encryption.
func (m *meeting) noteRefusal(claimed link.Identity, err error) {
	switch {
	case errors.Is(err, link.ErrEncryption):
		m.j.noteMet(claimed.Rank)
		m.failBefore(complete, err)
	case errors.Is(err, link.ErrSecret), errors.Is(err, link.ErrVersion), errors.Is(err, link.ErrTLS), errors.Is(err, link.ErrTampered):
		m.update(func() { m.refused = fmt.Sprintf("; refused a process that claimed rank %d: %v", claimed.Rank, err) })
	}
}

// handle ends start-up on any trouble with a rank of the job.
func (m *meeting) handle(conn net.Conn, guest link.Identity) {
	l := m.j.newLine(conn, guest.Rank)
	h, err := receive(l, func(n note) *hello { return n.Hello })
	if errors.As(err, new(*PeerError)) {
		return // a rank that tried several addresses at once, and kept another
	}
	if err == nil {
		m.update(func() { err = m.seatLocked(l, h) })
	}
	if m.failBefore(complete, err); err == nil {
		m.failBefore(dismissed, m.attend(l))
	}
}

// failBefore ends start-up with err, unless that is nil or the meeting has reached a stage.
func (m *meeting) failBefore(s stage, err error) {
	m.update(func() {
		if err != nil && m.stage < s {
			m.j.fail(err)
		}
	})
}

// attend is the chair's side of the exchange with a guest that is seated. It
// returns only when that guest or the meeting ends.
func (m *meeting) attend(l *line) error {
	l.send(note{Welcome: m.welcome(l.conn)}) // if the guest has gone, receive finds what it said last
	for {
		n, err := receive(l, func(n note) *note {
			if n.Ready == nil && n.Receipt == nil {
				return nil
			}
			return &n
		})
		switch {
		case err != nil:
			return err
		case n.Ready != nil:
			m.failBefore(complete, m.record(n.Ready))
		default:
			m.update(func() { m.receipts[l.rank] = true })
		}
	}
}

var errStarted = errors.New("the job has started")

func twoClaim(rank int) error {
	return fmt.Errorf("two processes claim to be rank %d: give each its own rank, and each job its own %s", rank, job.EnvSecret)
}

// seatLocked records a guest that belongs to the job. Precondition: m.mu is held.
func (m *meeting) seatLocked(l *line, h *hello) error {
	j := m.j
	switch {
	case m.stage >= complete:
		return errStarted
	case h.Size != j.size || l.rank < 0 || l.rank >= j.size:
		return fmt.Errorf("ranks disagree on the job's size: rank %d was told %d, and rank %d was told %d", j.rank, j.size, l.rank, h.Size)
	case l.rank == j.rank || m.guests[l.rank] != nil:
		return twoClaim(l.rank)
	case h.Encrypt != j.network.Encrypt: // a host's own meeting is never encrypted, so its handshake does not tell
		return link.CheckEncryption(fmt.Sprint("rank ", j.rank), j.network.Encrypt, fmt.Sprint("rank ", l.rank), h.Encrypt)
	}
	if err := checkSources(j.rank, j.given.sources(), l.rank, h.Sources); err != nil {
		return err
	}
	m.guests[l.rank] = l
	m.waitAtMostLocked(h.Patience)
	return nil
}

func (m *meeting) waitAtMostLocked(patience time.Duration) {
	if theirs := time.Now().Add(patience); theirs.Before(m.deadline) {
		m.deadline = theirs
	}
}

// record takes a rank's report, and passes it on at once, so that the
// rendezvous always knows who is missing.
func (m *meeting) record(r *ready) (err error) {
	var deadline time.Time
	m.update(func() {
		switch {
		case m.stage >= complete:
			err = errStarted
		case r.Rank < 0 || r.Rank >= m.j.size:
			err = fmt.Errorf("rank %d is not in a job of %d ranks", r.Rank, m.j.size)
		case m.ready[r.Rank] != nil:
			err = twoClaim(r.Rank)
		default:
			m.ready[r.Rank] = r
			m.waitAtMostLocked(r.Patience)
			deadline = m.deadline
		}
	})
	m.j.noteMet(r.Rank) // its leader will tell it
	if err == nil && m.passOn != nil {
		m.passOn(*r, deadline)
	}
	return err
}

// await waits until all of ranks are ready, and enters the next stage. After
// that, m.guests and m.ready no longer change.
func (m *meeting) await(ranks []int, next stage) error {
	defer m.j.sayIfSlow(func() string {
		m.mu.Lock()
		defer m.mu.Unlock()
		if missing := m.missingLocked(ranks); missing != nil {
			return job.RankPhrase(missing) + m.refused
		}
		return ""
	})()
	err := m.advance(next,
		func() bool { return len(m.ready) >= len(ranks) && m.missingLocked(ranks) == nil },
		func() string { return "still missing: " + job.RankPhrase(m.missingLocked(ranks)) + m.refused })
	if err == nil {
		closeAll(m.listeners) // free the address before any rank can finish and start another job
	}
	return err
}

// advance enters the next stage once due, or at the deadline fails with why it is not. Both run under m.mu.
func (m *meeting) advance(next stage, due func() bool, why func() string) error {
	for {
		m.mu.Lock()
		done, left := due(), time.Until(m.deadline)
		if done {
			m.stage = next
		} else if left <= 0 {
			m.j.fail(m.j.timedOut(why()))
		}
		m.mu.Unlock()
		if done {
			return context.Cause(m.j.ctx)
		}
		select {
		case <-m.changed:
		case <-time.After(left):
		case <-m.j.ctx.Done():
			return context.Cause(m.j.ctx)
		}
	}
}

// missingLocked returns those of ranks that are not ready. Precondition: m.mu is held.
func (m *meeting) missingLocked(ranks []int) (missing []int) {
	for _, rank := range ranks {
		if m.ready[rank] == nil {
			missing = append(missing, rank)
		}
	}
	return missing
}
