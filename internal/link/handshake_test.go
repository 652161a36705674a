package link

import (
	"bytes"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
)

var secret = Secret{Text: "open sesame"}

var dialler, acceptor = Identity{Job: 7, Rank: 3}, Identity{Job: 7, Rank: 0}

func ownJob(id Identity) (Secret, bool) { return secret, id.Job == acceptor.Job }

// tap records what is written to a connection.
type tap struct {
	net.Conn
	sent bytes.Buffer
}

func (t *tap) Write(p []byte) (int, error) {
	t.sent.Write(p)
	return t.Conn.Write(p)
}

// script is a peer that says fixed bytes, whatever it is told.
type script struct {
	net.Conn
	says  *bytes.Reader
	heard bytes.Buffer
}

func saying(p []byte) *script                 { return &script{says: bytes.NewReader(p)} }
func (s *script) Read(p []byte) (int, error)  { return s.says.Read(p) }
func (s *script) Write(p []byte) (int, error) { return s.heard.Write(p) }

type ending struct {
	dialErr, admitErr       error
	admitted                Identity
	fromDialler, fromAdmits []byte
}

func shake(secret Secret, self, peer Identity) (o ending) {
	a, b := net.Pipe()
	near, far := &tap{Conn: a}, &tap{Conn: b}
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, o.admitted, o.admitErr = admit(far, acceptor, ownJob)
		far.Close()
	}()
	_, o.dialErr = Introduce(near, secret, self, peer)
	near.Close()
	<-done
	o.fromDialler, o.fromAdmits = near.sent.Bytes(), far.sent.Bytes()
	return o
}

func TestMembersMeetWithoutSendingTheSecret(t *testing.T) {
	o := shake(secret, dialler, acceptor)
	if o.dialErr != nil || o.admitErr != nil || o.admitted != dialler {
		t.Fatalf("admitted %v: %v, %v", o.admitted, o.dialErr, o.admitErr)
	}
	if bytes.Contains(o.fromDialler, []byte(secret.Text)) || bytes.Contains(o.fromAdmits, []byte(secret.Text)) {
		t.Error("the secret crossed the wire")
	}
}

func TestStrangersAreRefused(t *testing.T) {
	if o := shake(Secret{Text: "guess"}, dialler, acceptor); !errors.Is(o.dialErr, ErrSecret) || !errors.Is(o.admitErr, ErrSecret) {
		t.Errorf("wrong secret: %v, %v", o.dialErr, o.admitErr)
	}
	if o := shake(secret, Identity{Job: 8}, acceptor); !errors.Is(o.dialErr, ErrStranger) || !errors.Is(o.admitErr, ErrStranger) {
		t.Errorf("dialler of another job: %v, %v", o.dialErr, o.admitErr)
	}
	if o := shake(secret, dialler, Identity{Job: 7, Rank: 1}); !errors.Is(o.dialErr, ErrStranger) || o.admitErr == nil {
		t.Errorf("another rank answers: %v, %v", o.dialErr, o.admitErr)
	}
	if _, _, err := admit(saying([]byte("GET / HTTP/1.0\r\n")), acceptor, ownJob); !errors.Is(err, ErrStranger) {
		t.Errorf("another protocol: %v", err)
	}
}

func TestReplayFailsAndReadsOnlyItsOwnBytes(t *testing.T) {
	o := shake(secret, dialler, acceptor)
	toAcceptor, toDialler := saying(append(o.fromDialler, "rest"...)), saying(append(o.fromAdmits, "rest"...))
	if _, _, err := admit(toAcceptor, acceptor, ownJob); !errors.Is(err, ErrSecret) {
		t.Errorf("admit: %v", err)
	}
	if _, err := Introduce(toDialler, secret, dialler, acceptor); !errors.Is(err, ErrSecret) {
		t.Errorf("Introduce: %v", err)
	}
	for _, s := range []*script{toAcceptor, toDialler} {
		if rest, _ := io.ReadAll(s); string(rest) != "rest" {
			t.Errorf("left %q unread", rest)
		}
	}
}

func TestVersionsRefuseEachOther(t *testing.T) {
	newer := newGreeting(acceptor, false)
	newer.Version++
	peer := saying(newer.bytes())
	_, _, admitErr := admit(peer, acceptor, ownJob)
	_, dialErr := Introduce(saying(newer.bytes()), secret, dialler, acceptor)
	if peer.heard.Len() != greetingSize {
		t.Error("the acceptor did not tell the dialler its version")
	}
	for _, err := range []error{admitErr, dialErr} {
		if !errors.Is(err, ErrVersion) || !strings.Contains(err.Error(), "one release") {
			t.Errorf("got %v", err)
		}
	}
}

// No fixed bytes can answer a fresh challenge.
func FuzzHandshake(f *testing.F) {
	o := shake(secret, dialler, acceptor)
	f.Add(o.fromDialler)
	f.Add(o.fromAdmits)
	f.Add([]byte(magic))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, secret := range []Secret{secret, private} {
			if _, _, err := admit(saying(data), acceptor, func(Identity) (Secret, bool) { return secret, true }); err == nil {
				t.Error("admit succeeded")
			}
			if _, err := Introduce(saying(data), secret, dialler, acceptor); err == nil {
				t.Error("Introduce succeeded")
			}
		}
	})
}
