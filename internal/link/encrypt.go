package link

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"sync"
)

var (
	// ErrTLS means that no session was set up, as when the two sides allow no algorithm in common.
	ErrTLS = errors.New("the TLS handshake failed")
	// ErrTampered means that a session refused what came.
	ErrTampered = errors.New("encrypted traffic was changed, lost or repeated on the way")
)

// tlsConfig serves both ends. Its certificate is thrown away with the process,
// and nobody checks it: the handshake's proofs say who holds the session.
// The key is ECDSA P-256 because each of Go's FIPS modes allows that.
var tlsConfig = sync.OnceValues(func() (*tls.Config, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	blank := new(x509.Certificate)
	certificate, err := x509.CreateCertificate(rand.Reader, blank, blank, key.Public(), key)
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		Certificates:                []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		InsecureSkipVerify:          true,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}, err
})

// An encryptedConn is a TLS session over a connection. Closing it sends nothing,
// so it cannot block, and a stream that was made of it goes on.
type encryptedConn struct {
	net.Conn
	session *tls.Conn
	carrier *carrier
}

// encrypt runs the TLS handshake as side, which is tls.Client or tls.Server. It
// also returns a binding, which the two ends share only if nobody stands between them.
func encrypt(conn net.Conn, side func(net.Conn, *tls.Config) *tls.Conn) (_ net.Conn, binding []byte, err error) {
	config, err := tlsConfig()
	if err != nil {
		return nil, nil, causeOf(err, ErrTLS)
	}
	c := &encryptedConn{Conn: conn, carrier: &carrier{Conn: conn, source: conn.Read}}
	c.session = side(c.carrier, config)
	if err := c.session.Handshake(); err != nil {
		return nil, nil, causeOf(err, ErrTLS)
	}
	state := c.session.ConnectionState()
	binding, err = state.ExportKeyingMaterial("EXPERIMENTAL shmcomm proof", nil, 32)
	return c, binding, causeOf(err, ErrTLS)
}

func (c *encryptedConn) Read(p []byte) (int, error) {
	n, err := c.session.Read(p)
	return n, causeOf(err, ErrTampered)
}

func (c *encryptedConn) Write(p []byte) (int, error) {
	n, err := c.session.Write(p)
	return n, causeOf(err, ErrTampered)
}

// beneath returns the connection that conn encrypts, or else conn.
func beneath(conn net.Conn) net.Conn {
	if c, ok := conn.(*encryptedConn); ok {
		return c.Conn
	}
	return conn
}

// A carrier is what a session takes for its connection. It starts as just that,
// and an encryptedSocket later puts its own buffers in the way.
type carrier struct {
	net.Conn
	source func([]byte) (int, error)

	// A session that reads a bad record writes an alert, so both halves get here.
	mu        sync.Mutex
	collected []byte // while this is not nil, it takes what is written
}

func (c *carrier) Read(p []byte) (int, error) {
	n, err := c.source(p)
	if err != nil && err != errNothingYet {
		err = carrierError{err}
	}
	return n, err
}

func (c *carrier) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.collected != nil {
		c.collected = append(c.collected, p...)
		return len(p), nil
	}
	n, err := c.Conn.Write(p)
	if err != nil {
		err = carrierError{err}
	}
	return n, err
}

// collectIn has writes appended to room, or sent if that is nil. It returns
// what the last room has collected.
func (c *carrier) collectIn(room []byte) (collected []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	collected, c.collected = c.collected, room
	return collected
}

// A carrierError takes an error of the connection through the session unchanged.
type carrierError struct{ error }

// causeOf turns a session's error into the connection's, or else into one of the given kind.
func causeOf(err, kind error) error {
	if err == nil {
		return nil
	}
	if broken, ok := errors.AsType[carrierError](err); ok {
		return broken.error
	}
	return fmt.Errorf("%w (%v)", kind, err)
}
