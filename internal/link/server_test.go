package link

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// hangLimit only catches a hang; no test should come near it.
const hangLimit = time.Minute

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(hangLimit); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

// serve runs s on loopback as the acceptor. stop returns when Serve has.
func serve(t *testing.T, s Server) (address string, stop func()) {
	l := must(Listen("127.0.0.1:0"))
	s.Self = acceptor
	if s.SecretOf == nil {
		s.SecretOf = ownJob
	}
	if s.Admitted == nil {
		s.Admitted = func(conn net.Conn, _ Identity) { conn.Close() }
	}
	var serving sync.WaitGroup
	serving.Go(func() { s.Serve(l) })
	stop = func() {
		l.Close()
		serving.Wait()
	}
	t.Cleanup(stop)
	return l.Addr().String(), stop
}

func dial(t *testing.T, address string) net.Conn {
	conn := must(Dial(t.Context(), address, hangLimit))
	conn.SetDeadline(time.Now().Add(hangLimit))
	t.Cleanup(func() { conn.Close() })
	return conn
}

// enter dials until it is admitted, as a rank does.
func enter(t *testing.T, address string, wrap func(net.Conn) net.Conn) {
	for {
		_, err := Introduce(wrap(dial(t, address)), secret, dialler, acceptor)
		if err == nil {
			return
		}
		if TurnedAway(err) || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("a member did not get in: %v", err)
			return
		}
	}
}

func plain(conn net.Conn) net.Conn { return conn }

func TestServeClosesOnlyWhatIsUnfinished(t *testing.T) {
	kept := make(chan net.Conn, 1)
	address, stop := serve(t, Server{Admitted: func(conn net.Conn, caller Identity) {
		if caller == dialler {
			kept <- conn
		} else {
			io.Copy(io.Discard, conn)
		}
	}})
	silent, member, busy := dial(t, address), dial(t, address), dial(t, address)
	must(Introduce(member, secret, dialler, acceptor)) // the silent one does not hold it up
	conn := <-kept
	defer conn.Close()
	must(Introduce(busy, secret, Identity{Job: dialler.Job, Rank: 9}, acceptor))
	stop()
	for _, unfinished := range []net.Conn{silent, busy} {
		if _, err := unfinished.Read(make([]byte, 1)); err != io.EOF {
			t.Errorf("an unfinished connection read %v", err)
		}
	}
}

func TestRefusalsAreReported(t *testing.T) {
	errVetoed := errors.New("vetoed")
	var veto atomic.Bool
	var claimed Identity
	refusals := make(chan error)
	address, _ := serve(t, Server{
		Vet: func(net.Conn) error {
			if veto.Load() {
				return errVetoed
			}
			return nil
		},
		Refused: func(id Identity, err error) {
			claimed = id
			refusals <- err
		},
		Admitted: func(net.Conn, Identity) { t.Error("a stranger was admitted") },
	})
	if _, err := Introduce(dial(t, address), Secret{Text: "guess"}, dialler, acceptor); !errors.Is(err, ErrSecret) {
		t.Errorf("the dialler got %v", err)
	}
	if err := <-refusals; !errors.Is(err, ErrSecret) || claimed != dialler {
		t.Errorf("refused %v: %v", claimed, err)
	}
	veto.Store(true)
	dial(t, address)
	if err := <-refusals; err != errVetoed {
		t.Errorf("refused with %v", err)
	}
}

func TestIdleCallersAreCappedAndKeepNobodyOut(t *testing.T) {
	var held atomic.Int32
	address, _ := serve(t, Server{
		Vet: func(net.Conn) error {
			if n := held.Add(1); n > maxHandshakes {
				t.Errorf("%d handshakes are in progress", n)
			}
			return nil
		},
		Refused: func(Identity, error) { held.Add(-1) },
	})
	for i := range jobtest.Rounds(100, 1100) {
		conn := dial(t, address)
		if i%2 == 0 {
			conn.Write([]byte(magic)) // part of a greeting earns no more time
		}
	}
	enter(t, address, plain)
}

// A distant connection takes a long round trip to hear each answer.
type distant struct{ net.Conn }

func (c distant) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	time.Sleep(2 * greetingGrace)
	return n, err
}

func TestACrowdOfDistantDiallersAllGetIn(t *testing.T) {
	address, _ := serve(t, Server{})
	var crowd sync.WaitGroup
	for range jobtest.Rounds(100, 1000) {
		crowd.Go(func() { enter(t, address, func(conn net.Conn) net.Conn { return distant{conn} }) })
	}
	crowd.Wait()
}

func TestACallerThatHasGreetedOutlastsASilentOne(t *testing.T) {
	silent, _ := net.Pipe()
	greeted, peer := net.Pipe()
	l := newLobby()
	l.tryEnter(greeted)
	l.tryEnter(silent)
	l.allow(greeted, proofGrace)
	for conn, due := range l.due {
		l.due[conn] = due.Add(-2 * greetingGrace)
	}
	l.evictOverdue()
	if _, err := silent.Read(make([]byte, 1)); err == nil {
		t.Error("the silent caller was not evicted")
	}
	go peer.Write([]byte{1})
	if _, err := greeted.Read(make([]byte, 1)); err != nil {
		t.Errorf("the caller that had greeted: %v", err)
	}
}

func TestASlowDiallerIsNotToldThatItsSecretIsWrong(t *testing.T) {
	peer := saying(newGreeting(dialler, false).bytes())
	if _, _, err := admit(peer, acceptor, ownJob); err == nil || peer.heard.Len() != greetingSize {
		t.Errorf("it was sent %d bytes: %v", peer.heard.Len(), err)
	}
}

func TestServeEndsWhileItsLobbyIsFull(t *testing.T) {
	var evicted atomic.Int32
	address, stop := serve(t, Server{Refused: func(claimed Identity, err error) {
		if claimed == dialler && !errors.Is(err, net.ErrClosed) {
			evicted.Add(1)
		}
	}})
	for range maxHandshakes {
		conn := dial(t, address)
		conn.Write(newGreeting(dialler, false).bytes())
		must(readGreeting(conn))
	}
	dial(t, address).Write(newGreeting(dialler, false).bytes())
	time.Sleep(acceptPause) // lets Serve accept it; the test holds either way
	stop()
	if evicted.Load() > 0 {
		t.Error("Serve waited for a grace to end")
	}
}
