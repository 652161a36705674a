package link

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/shmcomm/shmcomm/internal/job"
)

// A handshake opens every connection between ranks. Each side proves
// that it knows the job's secret, which itself never crosses:
//
//	dialler  → greeting
//	acceptor → greeting
//	a TLS handshake, if both greetings ask for encryption
//	dialler  → proof
//	acceptor → proof, or zeros to refuse
//
// A proof is an HMAC of both greetings. The dialler gives its own first, so a
// stranger that connects learns nothing to guess the secret from; the acceptor
// has the last word, so a dialler that succeeds knows that it was admitted.
//
// Under TLS a proof also covers keying material from the session, so it is
// worthless in any other, such as a relay's. Sides that disagree on encryption
// still give their proofs before they part, so a stranger cannot claim to be a
// rank that disagrees. Without TLS, neither side reads past the handshake, and
// what follows it is not protected.
//
// Whoever runs a handshake sets its deadline, and closes the connection on an error.

// Version covers all that ranks exchange: the wire and the segment's layout.
const Version = 14

var (
	// ErrVersion means that the two sides were built with incompatible libraries.
	ErrVersion = errors.New("incompatible versions of shmcomm")
	// ErrStranger means that the other side is not who was wanted.
	ErrStranger = errors.New("not a member of this job")
	// ErrSecret is the kind of ErrStranger in which a proof was refused.
	ErrSecret = fmt.Errorf("%w: the secrets differ", ErrStranger)
	// ErrEncryption means that the other side knows the secret, but only one of the two encrypts.
	ErrEncryption = errors.New("ranks disagree on encryption")
)

// TurnedAway reports whether a handshake failed in a way that dialling again would not mend.
func TurnedAway(err error) bool {
	return errors.Is(err, ErrStranger) || errors.Is(err, ErrVersion) || errors.Is(err, ErrEncryption) ||
		errors.Is(err, ErrTLS) || errors.Is(err, ErrTampered)
}

// CheckEncryption returns ErrEncryption, with advice, unless the two sides' settings are the same.
func CheckEncryption(one string, oneEncrypts bool, other string, otherEncrypts bool) error {
	if oneEncrypts == otherEncrypts {
		return nil
	}
	if otherEncrypts {
		one, other = other, one
	}
	return fmt.Errorf("%w: %s encrypts and %s has %s=off; give every rank the same setting, or none",
		ErrEncryption, one, other, job.EnvEncrypt)
}

// A Secret is what the two ends of a connection must have in common.
type Secret struct {
	Text    string
	Encrypt bool
}

// Identity names a rank of a job.
type Identity struct {
	Job  uint64
	Rank int
}

// Introduce is the dialler's half. It returns the connection to go on with;
// closing either that or conn closes both.
//
// A Server hangs up on a dialler that is slow, as one that was stopped
// is. So unless TurnedAway(err), an error does not show that the peer is dead:
// dialling again does.
func Introduce(conn net.Conn, secret Secret, self, peer Identity) (net.Conn, error) {
	mine := newGreeting(self, secret.Encrypt)
	if _, err := conn.Write(mine.bytes()); err != nil {
		return nil, err
	}
	theirs, err := readGreeting(conn)
	if err != nil {
		return nil, err
	}
	if err := theirs.checkVersion(); err != nil {
		return nil, err
	}
	if got := theirs.identity(); got != peer {
		return nil, fmt.Errorf("%w: wanted rank %d of job %x, reached rank %d of job %x",
			ErrStranger, peer.Rank, peer.Job, got.Rank, got.Job)
	}
	t := transcript{dialler: mine, acceptor: theirs}
	if conn, err = t.encryptIfAgreed(conn, true); err != nil {
		return nil, err
	}
	if _, err := conn.Write(t.proof(secret, "dialler")); err != nil {
		return nil, err
	}
	if err := expect(conn, t.proof(secret, "acceptor")); err != nil {
		return nil, err
	}
	return conn, CheckEncryption("this rank", mine.Encrypt, "the one that it called", theirs.Encrypt)
}

// admit is the acceptor's half. It calls secretOf once the dialler has greeted.
// With an error other than ErrEncryption, the identity is only what the dialler
// claimed, if it got that far.
func admit(conn net.Conn, self Identity, secretOf func(Identity) (Secret, bool)) (net.Conn, Identity, error) {
	theirs, err := readGreeting(conn)
	if err != nil {
		return nil, Identity{}, err
	}
	peer := theirs.identity()
	secret, known := secretOf(peer)
	mine := newGreeting(self, secret.Encrypt)
	if _, err := conn.Write(mine.bytes()); err != nil {
		return nil, peer, err
	}
	if err := theirs.checkVersion(); err != nil {
		return nil, peer, err
	}
	t := transcript{dialler: theirs, acceptor: mine}
	if conn, err = t.encryptIfAgreed(conn, false); err != nil {
		return nil, peer, err
	}
	err = expect(conn, t.proof(secret, "dialler"))
	if !known {
		err = fmt.Errorf("%w: rank %d of job %x", ErrStranger, peer.Rank, peer.Job)
	}
	// A dialler that was only slow gets no refusal, so that it tries again.
	if errors.Is(err, ErrStranger) {
		conn.Write(make([]byte, sha256.Size)) // a courtesy: the refusal stands without it
	}
	if err != nil {
		return nil, peer, err
	}
	if _, err := conn.Write(t.proof(secret, "acceptor")); err != nil {
		return nil, peer, err
	}
	return conn, peer, CheckEncryption(fmt.Sprint("rank ", self.Rank), mine.Encrypt, fmt.Sprint("rank ", peer.Rank), theirs.Encrypt)
}

// A transcript is what the proofs vouch for.
type transcript struct {
	dialler, acceptor *greeting
	binding           []byte // to the TLS session, if there is one
}

func (t *transcript) encryptIfAgreed(conn net.Conn, dialled bool) (net.Conn, error) {
	if !t.dialler.Encrypt || !t.acceptor.Encrypt {
		return conn, nil
	}
	c, err := encrypt(conn, dialled)
	if err == nil {
		t.binding, err = c.binding()
	}
	return c, err
}

// proof includes the role, so that one side's cannot be echoed as the other's.
func (t *transcript) proof(secret Secret, role string) []byte {
	key := sha256.Sum256([]byte(secret.Text)) // in FIPS-only mode, HMAC panics on a short key
	mac := hmac.New(sha256.New, key[:])
	mac.Write([]byte(role))
	mac.Write(t.dialler.bytes())
	mac.Write(t.acceptor.bytes())
	mac.Write(t.binding)
	return mac.Sum(nil)
}

func expect(r io.Reader, want []byte) error {
	got := make([]byte, len(want))
	if _, err := io.ReadFull(r, got); err != nil {
		return err
	}
	if !hmac.Equal(got, want) {
		return ErrSecret
	}
	return nil
}
