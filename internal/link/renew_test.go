package link

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/frame"
)

// A talker stands in for an engine. It sends numbered frames, and checks those that come.
type talker struct {
	t *testing.T
	*Network
	link           *Link
	sent, received uint64
	sessions       map[*encryptedConn]bool // that it has read from
	fate           Fate
}

func (*talker) HungUpLocked(*Link)               {}
func (*talker) StarvedLocked(*Link, error, bool) {}
func (*talker) SettleLocked()                    {}
func (*talker) RemindLocked(bool)                {}
func (*talker) LinkedLocked(*Link, bool)         {}

func (*talker) RoomLocked(*Link, uint64, int) ([]byte, error) { return nil, nil }

func (r *talker) EndedLocked(l *Link, fate Fate, _ string) {
	r.fate = fate
	l.Close(fate)
}

func numbered(n uint64) []byte {
	return bytes.Repeat(binary.LittleEndian.AppendUint64(nil, n), 1<<(n%15))
}

func (r *talker) HandleLocked(l *Link, _ *frame.Head, body []byte) error {
	if !bytes.Equal(body, numbered(r.received)) {
		r.t.Errorf("frame %d differs", r.received)
	}
	r.received++
	r.sessions[l.stream.encryption.in] = true
	return nil
}

// turn reads and flushes, and then sends as many as that many frames.
func (r *talker) turn(frames int) {
	r.Lock.Lock()
	defer r.Lock.Unlock()
	r.Poll()
	if j := new(Job); r.StartJob(j) {
		j.Do()
		j.End()
	}
	for h := frame.Of(frame.Eager); frames > 0 && r.link.Write(&h, numbered(r.sent), Now); frames-- {
		r.sent++
	}
}

func (r *talker) holds(condition func(*Link) bool) bool {
	r.Lock.Lock()
	defer r.Lock.Unlock()
	return condition(r.link)
}

// RenewOften lowers the threshold for one test, and counts the ends of sessions that are set up.
func RenewOften(t *testing.T) *atomic.Int64 {
	usual, config, sessions := RenewAfter, must(tlsConfig()), new(atomic.Int64)
	RenewAfter, config.VerifyConnection = 10, func(tls.ConnectionState) error {
		sessions.Add(1)
		return nil
	}
	t.Cleanup(func() { RenewAfter, config.VerifyConnection = usual, nil })
	return sessions
}

// talkers returns the dialler and the acceptor of a link that renews its keys often.
func talkers(t *testing.T) (pair [2]*talker) {
	RenewOften(t)
	for rank := range pair {
		r := &talker{t: t, sessions: map[*encryptedConn]bool{}}
		config := Config{Self: Identity{Rank: rank}, Timeout: time.Hour, Encrypt: true, Lock: new(sync.Mutex), Reader: r, Observer: r}
		r.Network, pair[rank] = must(NewNetwork(config, must(Listen("127.0.0.1:0")))), r
		t.Cleanup(func() {
			r.stop()
			r.Poller.Close()
		})
	}
	for rank, r := range pair {
		r.Lock.Lock()
		r.link = r.Add(nil, pair[1-rank].Self, pair[1-rank].Listener.Addr().String(), "secret", 0)
		r.Lock.Unlock()
	}
	pair[0].turn(1) // which only dials
	until(t, "the link", func() bool {
		pair[1].turn(0)
		return pair[1].holds((*Link).Up)
	})
	return pair
}

func (r *talker) stop() {
	r.Lock.Lock()
	r.Stop()
	r.Lock.Unlock()
	r.Wait()
}

// talk has each end send that many frames a turn until the keys have changed several times, and then takes the rest.
func talk(t *testing.T, pair [2]*talker, frames [2]int) {
	a, b := pair[0], pair[1]
	until(t, "new keys", func() bool {
		a.turn(frames[0])
		b.turn(frames[1])
		return (frames[0] == 0 || len(b.sessions) > 3) && (frames[1] == 0 || len(a.sessions) > 3)
	})
	until(t, "every frame", func() bool {
		a.turn(0)
		b.turn(0)
		return a.received == b.sent && b.received == a.sent
	})
}

func TestKeysAreRenewedWhicheverWayFramesGo(t *testing.T) {
	for name, frames := range map[string][2]int{"from the dialler": {3, 0}, "to the dialler": {0, 3}, "both ways": {3, 3}} {
		t.Run(name, func(t *testing.T) { talk(t, talkers(t), frames) })
	}
}

func forEachEnd(t *testing.T, test func(t *testing.T, end int)) {
	for end, name := range []string{"dialler", "acceptor"} {
		t.Run(name, func(t *testing.T) { test(t, end) })
	}
}

func TestRenewalWaitsForAStoppedPeerAndHoldsUpNoFrame(t *testing.T) {
	forEachEnd(t, func(t *testing.T, running int) {
		pair := talkers(t)
		r := pair[running]
		until(t, "a full socket", func() bool {
			r.turn(100)
			return !r.holds((*Link).HasRoom)
		})
		if r.sent <= uint64(RenewAfter) || r.fate != Present {
			t.Errorf("it sent %d frames, and its peer's fate is %v", r.sent, r.fate)
		}
		talk(t, pair, [2]int{3, 3})
	})
}

func TestAFlightGoesAheadOfFramesThatWaitForRoom(t *testing.T) {
	socket := &valve{shut: true}
	n := &Network{Config: Config{Reader: new(ticker)}}
	l := &Link{network: n, state: up, stream: &Stream{socket: socket}}
	ping := frame.Of(frame.Ping)
	l.Write(&ping, nil, Now)
	l.flight = []byte{1}
	l.sendFlight()
	socket.shut = false
	l.Serve()
	var flush Job
	n.StartJob(&flush)
	flush.Do()
	if flush.End(); l.flight != nil || l.stream.Sent() != 2 {
		t.Errorf("%d frames have gone, want the ping and the flight", l.stream.Sent())
	}
}

func TestALinkClosesInMidRenewal(t *testing.T) {
	forEachEnd(t, func(t *testing.T, closer int) {
		pair := talkers(t)
		renewing := func(l *Link) bool { return l.renewal != nil }
		until(t, "the dialler to begin", func() bool { pair[0].turn(1); return pair[0].holds(renewing) })
		until(t, "the acceptor to begin", func() bool { pair[1].turn(0); return pair[1].holds(renewing) })
		pair[closer].stop() // it returns only once the handshake's goroutine has
		other := pair[1-closer]
		until(t, "the hang-up", func() bool { other.turn(0); return !other.holds((*Link).Open) })
		if other.Lock.Lock(); other.fate != Dead {
			t.Errorf("the fate is %v", other.fate)
		}
		other.Lock.Unlock()
	})
}

func TestAFlightOutOfTurnCutsTheLink(t *testing.T) {
	forEachEnd(t, func(t *testing.T, sender int) {
		pair := talkers(t)
		hello := frame.Of(frame.Hello)
		pair[sender].holds(func(l *Link) bool { return l.Write(&hello, []byte("no handshake"), Now) })
		other := pair[1-sender]
		until(t, "the cut", func() bool { other.turn(0); return !other.holds((*Link).Open) })
	})
}

func TestNoKeyWritesPastTheLimit(t *testing.T) {
	near, _ := connectPrivately(t)
	c := near.(*encryptedConn)
	c.carrier.records.Store(recordLimit - 1)
	must(c.Write([]byte{1}))
	if _, err := c.Write([]byte{1}); !errors.Is(err, errKeysSpent) {
		t.Errorf("a connection: %v", err)
	}

	from, _, under := privateStreams(t, new(roomy))
	from.encryption.out.carrier.records.Store(recordLimit)
	if from.TryWrite([]byte{1}, nil) || under.writes > 0 {
		t.Error("a stream wrote")
	}
	if _, _, err := from.Fill(nil); !errors.Is(err, errKeysSpent) {
		t.Errorf("a stream: %v", err)
	}
}
