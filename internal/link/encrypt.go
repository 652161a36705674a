package link

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

var (
	// ErrTLS means that no session was set up, as when the two sides allow no algorithm in common.
	ErrTLS = errors.New("the TLS handshake failed")
	// ErrTampered means that a session refused what came.
	ErrTampered = errors.New("encrypted traffic was changed, lost or repeated on the way")

	errKeysSpent = errors.New("the connection's keys were not renewed in time")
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

// TLS's own figures, from RFC 8446, section 5.
const (
	recordHeader   = 5 // it ends with the length of the rest
	recordTrailer  = 17
	recordCapacity = 16 << 10
	recordLimit    = 1 << 24 // for one key
)

// An encryptedConn is a TLS session over a connection. Closing it sends nothing,
// so it cannot block, and a stream that was made of it goes on.
type encryptedConn struct {
	net.Conn
	session *tls.Conn
	carrier carrier
	client  bool
}

// encrypt runs the TLS handshake, as its client or its server.
func encrypt(conn net.Conn, client bool) (*encryptedConn, error) {
	config, err := tlsConfig()
	if err != nil {
		return nil, causeOf(err, ErrTLS)
	}
	c := &encryptedConn{Conn: conn, carrier: carrier{Conn: conn, source: conn.Read}, client: client}
	side := tls.Server
	if client {
		side = tls.Client
	}
	c.session = side(&c.carrier, config)
	err = c.session.Handshake()
	c.carrier.records.Store(0) // the handshake had keys of its own
	c.carrier.plain = 0
	return c, causeOf(err, ErrTLS)
}

// binding is what the two ends share only if nobody stands between them.
func (c *encryptedConn) binding() ([]byte, error) {
	state := c.session.ConnectionState()
	binding, err := state.ExportKeyingMaterial("EXPERIMENTAL shmcomm proof", nil, 32)
	return binding, causeOf(err, ErrTLS)
}

func (c *encryptedConn) Read(p []byte) (int, error) {
	n, err := c.session.Read(p)
	c.carrier.plain -= n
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
// and a stream later puts its own buffers in the way.
type carrier struct {
	net.Conn
	records atomic.Int64 // read and written

	source func([]byte) (int, error)
	header []byte // as much as has come of the next record's
	left   int    // of the record that is being read
	plain  int    // at most this much of its data is yet to leave the session

	// A session that reads a bad record writes an alert, so both halves get here.
	mu        sync.Mutex
	collected []byte // while this is not nil, it takes what is written
}

// Read stops at the end of a record, since the next may be another session's.
func (c *carrier) Read(p []byte) (n int, err error) {
	if c.left == 0 {
		n, err = c.source(p[:min(len(p), recordHeader-len(c.header))])
		if c.header = append(c.header, p[:n]...); len(c.header) == recordHeader {
			c.left, c.header = int(binary.BigEndian.Uint16(c.header[3:])), c.header[:0]
			c.plain = c.left - recordTrailer
			c.records.Add(1)
		}
	}
	if c.left > 0 && err == nil {
		var more int
		more, err = c.source(p[n:min(len(p), n+c.left)])
		n, c.left = n+more, c.left-more
	}
	if err != nil && err != errNothingYet {
		err = carrierError{err}
	}
	return n, err
}

// hasPlain reports whether the session may hold data that it has decrypted.
func (c *carrier) hasPlain() bool { return c.left == 0 && c.plain > 0 }

// Write is given one record at a time, once the handshake is over.
func (c *carrier) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.records.Add(1) > recordLimit {
		return 0, carrierError{errKeysSpent}
	}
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

// SetWriteDeadline keeps a session that ends from ending the connection's writes.
func (c *carrier) SetWriteDeadline(time.Time) error { return nil }

// collectIn has writes appended to room. It returns what the last room has collected.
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
