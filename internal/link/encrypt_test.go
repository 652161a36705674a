package link

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

var private = Secret{Text: secret.Text, Encrypt: true}

// A meeting is how a handshake ended at each side.
type meeting struct {
	near, far         net.Conn
	dialErr, admitErr error
}

// meetOver runs a handshake between two connections, which need not be each other's ends.
func meetOver(t *testing.T, near, far net.Conn, diallers, acceptors Secret) (m meeting) {
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	var admitting sync.WaitGroup
	admitting.Go(func() {
		m.far, _, m.admitErr = admit(far, acceptor, func(Identity) (Secret, bool) { return acceptors, true })
		if m.admitErr != nil {
			far.Close()
		}
	})
	if m.near, m.dialErr = Introduce(near, diallers, dialler, acceptor); m.dialErr != nil {
		near.Close()
	}
	admitting.Wait()
	return m
}

func meet(t *testing.T, diallers, acceptors Secret) meeting {
	near, far := connect(t, hangLimit)
	return meetOver(t, near, far, diallers, acceptors)
}

func connectPrivately(t *testing.T) (near, far net.Conn) {
	m := meet(t, private, private)
	must(0, errors.Join(m.dialErr, m.admitErr))
	return m.near, m.far
}

func TestEncryptionIsTLS13AndNeedsTheSecret(t *testing.T) {
	near, _ := connectPrivately(t)
	if version := near.(*encryptedConn).session.ConnectionState().Version; version != tls.VersionTLS13 {
		t.Errorf("they speak %s", tls.VersionName(version))
	}
	if m := meet(t, Secret{"guess", true}, private); !errors.Is(m.dialErr, ErrSecret) || !errors.Is(m.admitErr, ErrSecret) {
		t.Errorf("wrong secret: %v, %v", m.dialErr, m.admitErr)
	}
}

func TestOnlyMembersCanDisagreeOnEncryption(t *testing.T) {
	for _, encrypt := range []bool{false, true} {
		acceptors := Secret{secret.Text, !encrypt}
		m := meet(t, Secret{secret.Text, encrypt}, acceptors)
		for _, err := range []error{m.dialErr, m.admitErr} {
			if !errors.Is(err, ErrEncryption) || !TurnedAway(err) || !strings.Contains(err.Error(), "the same setting") {
				t.Errorf("a member: %v", err)
			}
		}
		if m := meet(t, Secret{"guess", encrypt}, acceptors); !errors.Is(m.dialErr, ErrSecret) || !errors.Is(m.admitErr, ErrSecret) {
			t.Errorf("a stranger: %v, %v", m.dialErr, m.admitErr)
		}
	}
}

// meetThrough puts a relay between two sides that both encrypt. It edits each
// greeting, and then passes on all that comes over the connections that wrap gives.
func meetThrough(t *testing.T, edit func(*greeting), wrap func(toDialler, toAcceptor net.Conn) (_, _ net.Conn)) meeting {
	near, toDialler := connect(t, hangLimit)
	toAcceptor, far := connect(t, hangLimit)
	var relay sync.WaitGroup
	t.Cleanup(relay.Wait)
	relay.Go(func() {
		for _, way := range [][2]net.Conn{{toDialler, toAcceptor}, {toAcceptor, toDialler}} {
			g := must(readGreeting(way[0]))
			edit(g)
			must(way[1].Write(g.bytes()))
		}
		a, b := wrap(toDialler, toAcceptor)
		for from, to := range map[net.Conn]net.Conn{a: b, b: a} {
			relay.Go(func() {
				io.Copy(to, from)
				to.Close()
			})
		}
	})
	return meetOver(t, near, far, private, private)
}

func TestARelayCannotTurnEncryptionOffOrEndItItself(t *testing.T) {
	keep, clear := func(*greeting) {}, func(g *greeting) { g.Encrypt = false }
	asTheyAre := func(a, b net.Conn) (_, _ net.Conn) { return a, b }
	ownSessions := func(a, b net.Conn) (_, _ net.Conn) {
		return tls.Server(a, must(tlsConfig())), tls.Client(b, must(tlsConfig()))
	}
	if m := meetThrough(t, keep, asTheyAre); m.dialErr != nil || m.admitErr != nil {
		t.Errorf("an honest relay: %v, %v", m.dialErr, m.admitErr)
	}
	for name, m := range map[string]meeting{"cleared": meetThrough(t, clear, asTheyAre), "own sessions": meetThrough(t, keep, ownSessions)} {
		if !errors.Is(m.dialErr, ErrSecret) || !errors.Is(m.admitErr, ErrSecret) {
			t.Errorf("%s: %v, %v", name, m.dialErr, m.admitErr)
		}
	}
}

// A counted is a test's socket as a poller would offer it.
type counted struct {
	socket
	reads, writes int
}

func (c *counted) read(p []byte) (int, error) {
	c.reads++
	return c.socket.read(p)
}

func (c *counted) write(first, second []byte) (int, error) {
	c.writes++
	return c.socket.write(first, second)
}

// privateStreams returns the two ends of a session that goes on over wire.
func privateStreams(t *testing.T, wire socket) (from, to *Stream, under *counted) {
	near, far := connectPrivately(t)
	under = &counted{socket: wire}
	return newStream(near, under, nil), newStream(far, under, nil), under
}

func TestEncryptedFramesSurvivePartialReadsAndWrites(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	wire := &trickle{random: rand.New(source)}
	writer, reader, _ := privateStreams(t, wire)
	var bodies [][]byte
	for range 200 {
		body := make([]byte, wire.some(3*recordBatch)>>wire.some(16))
		source.Read(body)
		for !writer.TryWrite([]byte{1}, body) {
		}
		bodies = append(bodies, body)
	}
	for writer.Unsent() > 0 {
		writer.Flush()
	}
	wire.ended = true
	for i, want := range bodies {
		if _, body, err := readFrame(reader); err != nil || !bytes.Equal(body, want) {
			t.Fatalf("frame %d differs (%v)", i, err)
		}
	}
	if _, _, err := readFrame(reader); err != io.EOF {
		t.Errorf("at the end: %v", err)
	}
}

// A roomy is a socket that takes all that it is given, and allocates nothing.
type roomy struct{ conveyor }

func (r *roomy) write(first, _ []byte) (int, error) { return r.wire.Write(first) }

func TestWhatAnEncryptedFrameCosts(t *testing.T) {
	for _, test := range []struct{ size, writes, reads, records, allocations int }{
		{8, 1, 1, 1, 1}, {joinBelow - 1, 1, 1, 1, 1}, {128 << 10, 1, 1, 9, 9}, {MaxBody, 8, 8, 65, 72},
	} {
		from, to, under := privateStreams(t, new(roomy))
		head, body := []byte{1}, make([]byte, test.size)
		records := &from.encryption.out.carrier.records
		records.Store(0)
		carry(from, to, head, body)
		if records.Load() != int64(test.records) {
			t.Errorf("%d bytes took %d records", test.size, records.Load())
		}
		if under.writes > test.writes || under.reads > test.reads {
			t.Errorf("%d bytes took %d writes and %d reads", test.size, under.writes, under.reads)
		}
		// crypto/tls allocates a few bytes whenever it asks its connection for more,
		// which is once for each record, and again for one that two reads bring.
		allocations := testing.AllocsPerRun(10, func() { carry(from, to, head, body) })
		if allocations > float64(test.allocations) && !jobtest.Race {
			t.Errorf("%d bytes took %v allocations", test.size, allocations)
		}
		if from.out.held.loan != nil || to.encryption.held.loan != nil {
			t.Error("an idle socket holds a buffer")
		}
	}
}

func TestAStreamIsReadyWhileTLSHoldsBytes(t *testing.T) {
	p := newTestPoller(t)
	near, far := connectPrivately(t)
	from, to := add(t, newTestPoller(t), near), add(t, p, far)
	body := make([]byte, readAhead+readAhead/2) // one record, which takes two calls of Fill
	from.TryWrite([]byte{1}, body)
	until(t, "the whole frame", func() bool {
		if slices.Contains(p.Ready(), to) {
			to.Fill(nil)
		}
		head, _, missing, _ := to.Peek()
		return head != nil && missing == 0
	})
	to.Release()
	to.Fill(nil)
	if len(p.Ready()) > 0 {
		t.Error("it is still ready with nothing left")
	}
}

// A cutShort hangs up once it has written so many bytes.
type cutShort struct {
	net.Conn
	left int
}

func (c *cutShort) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p[:min(len(p), c.left)])
	if c.left -= n; n < len(p) {
		c.Close()
		err = net.ErrClosed
	}
	return n, err
}

func TestAHangUpInMidHandshakeIsNoRefusal(t *testing.T) {
	for side := range 2 {
		for limit := 0; ; limit += jobtest.Rounds(37, 1) {
			var ends [2]net.Conn
			ends[0], ends[1] = connect(t, hangLimit)
			ends[side] = &cutShort{ends[side], limit}
			m := meetOver(t, ends[0], ends[1], private, private)
			_, _ = ends[0].Close(), ends[1].Close()
			if TurnedAway(m.dialErr) || TurnedAway(m.admitErr) {
				t.Fatalf("side %d, after %d bytes: %v, %v", side, limit, m.dialErr, m.admitErr)
			}
			if m.dialErr == nil && m.admitErr == nil {
				break
			}
		}
	}
}
