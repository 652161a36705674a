package link

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
)

// A handshake opens every connection between ranks. Each side proves
// that it knows the job's secret, which itself never crosses:
//
//	dialler  → greeting
//	acceptor → greeting
//	dialler  → proof
//	acceptor → proof, or zeros to refuse
//
// A proof is an HMAC of both greetings. The dialler gives its own first, so a
// stranger that connects learns nothing to guess the secret from; the acceptor
// has the last word, so a dialler that succeeds knows that it was admitted.
// Neither side reads past the handshake. What follows it is not protected.
//
// Whoever runs a handshake sets its deadline, and closes the connection on an error.

// Version covers all that ranks exchange: the wire and the segment's layout.
const Version = 4

var (
	// ErrVersion means that the two sides were built with incompatible libraries.
	ErrVersion = errors.New("incompatible versions of shmcomm")
	// ErrStranger means that the other side is not who was wanted.
	ErrStranger = errors.New("not a member of this job")
	// ErrSecret is the kind of ErrStranger in which a proof was refused.
	ErrSecret = fmt.Errorf("%w: the secrets differ", ErrStranger)
)

// TurnedAway reports whether a handshake failed in a way that dialling again would not mend.
func TurnedAway(err error) bool { return errors.Is(err, ErrStranger) || errors.Is(err, ErrVersion) }

// Identity names a rank of a job.
type Identity struct {
	Job  uint64
	Rank int
}

// Introduce is the dialler's half.
//
// A Server hangs up on a dialler that is slow, as one that was stopped
// is. So unless TurnedAway(err), an error does not show that the peer is dead:
// dialling again does.
func Introduce(conn net.Conn, secret string, self, peer Identity) error {
	mine := newGreeting(self)
	if _, err := conn.Write(mine[:]); err != nil {
		return err
	}
	theirs, err := readGreeting(conn)
	if err != nil {
		return err
	}
	if err := theirs.checkVersion(); err != nil {
		return err
	}
	if got := theirs.identity(); got != peer {
		return fmt.Errorf("%w: wanted rank %d of job %x, reached rank %d of job %x",
			ErrStranger, peer.Rank, peer.Job, got.Rank, got.Job)
	}
	if _, err := conn.Write(proof(secret, "dialler", mine, theirs)); err != nil {
		return err
	}
	return expect(conn, proof(secret, "acceptor", mine, theirs))
}

// admit is the acceptor's half. It calls secretOf once the dialler has greeted.
// With an error, the identity is only what the dialler claimed, if it got that far.
func admit(conn net.Conn, self Identity, secretOf func(Identity) (string, bool)) (Identity, error) {
	theirs, err := readGreeting(conn)
	if err != nil {
		return Identity{}, err
	}
	peer, mine := theirs.identity(), newGreeting(self)
	if _, err := conn.Write(mine[:]); err != nil {
		return peer, err
	}
	if err := theirs.checkVersion(); err != nil {
		return peer, err
	}
	secret, known := secretOf(peer)
	err = expect(conn, proof(secret, "dialler", theirs, mine))
	if !known {
		err = fmt.Errorf("%w: rank %d of job %x", ErrStranger, peer.Rank, peer.Job)
	}
	// A dialler that was only slow gets no refusal, so that it tries again.
	if errors.Is(err, ErrStranger) {
		conn.Write(make([]byte, sha256.Size)) // a courtesy: the refusal stands without it
	}
	if err != nil {
		return peer, err
	}
	_, err = conn.Write(proof(secret, "acceptor", theirs, mine))
	return peer, err
}

// A greeting has this layout in every version, so that any two can tell each
// other why they part.
type greeting [greetingSize]byte

const (
	magic         = "shmcomm\x00"
	versionOffset = 8
	rankOffset    = 12
	jobOffset     = 16
	nonceOffset   = 24
	greetingSize  = 40
)

func newGreeting(self Identity) *greeting {
	var g greeting
	copy(g[:], magic)
	binary.LittleEndian.PutUint32(g[versionOffset:], Version)
	binary.LittleEndian.PutUint32(g[rankOffset:], uint32(self.Rank))
	binary.LittleEndian.PutUint64(g[jobOffset:], self.Job)
	rand.Read(g[nonceOffset:])
	return &g
}

// readGreeting looks at the magic before it waits for the rest, so that
// another protocol is dropped at once.
func readGreeting(r io.Reader) (*greeting, error) {
	var g greeting
	n, err := io.ReadAtLeast(r, g[:], len(magic))
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(g[:], []byte(magic)) {
		return nil, fmt.Errorf("%w: it speaks another protocol", ErrStranger)
	}
	_, err = io.ReadFull(r, g[n:])
	return &g, err
}

func (g *greeting) identity() Identity {
	return Identity{
		Job:  binary.LittleEndian.Uint64(g[jobOffset:]),
		Rank: int(int32(binary.LittleEndian.Uint32(g[rankOffset:]))),
	}
}

func (g *greeting) checkVersion() error {
	if v := binary.LittleEndian.Uint32(g[versionOffset:]); v != Version {
		return fmt.Errorf("%w: this program speaks protocol %d and the other speaks %d; build every rank with one release",
			ErrVersion, Version, v)
	}
	return nil
}

// proof includes the role, so that one side's cannot be echoed as the other's.
func proof(secret, role string, dialler, acceptor *greeting) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(role))
	mac.Write(dialler[:])
	mac.Write(acceptor[:])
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
