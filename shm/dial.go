package shm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// Dial connects to a [Listen] of the same user. The context covers only the connecting,
// which waits while the listener has 128 connections that it has not accepted.
//
// In a user namespace that leaves this user unmapped, or maps it to nobody, all users look
// alike. There both ends must be in the one namespace, and Linux must be 6.5 or later.
//
// The connection is a stream of bytes, like a unix socket, so net/http and the like run
// over it unchanged. It has deadlines, and CloseWrite and CloseRead methods. When the
// peer closes or dies, Read returns what it had written and then [io.EOF], and Write fails.
// A peer that damages the shared memory can spoil the data, or cause [ErrCorrupt], but no more.
//
// A call that must wait spins, if that has been paying: for up to 50 µs, and up to 400 more
// while the peer wakes. Then it sleeps without holding a thread. So it beats a socket only
// if each end has a CPU to spin on. A connection takes one descriptor at each end, and
// about half a MiB of shared memory, which goes when both ends have closed or died.
func Dial(ctx context.Context, name string) (net.Conn, error) {
	c, err := dial(ctx, name)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Addr: addr(name), Err: cause(err)}
	}
	return c, nil
}

func dial(ctx context.Context, name string) (*conn, error) {
	socket, err := dialUnix(ctx, name)
	if err != nil {
		return nil, err
	}
	return shakeHands(ctx, socket, addr(name), dialling)
}

// The handshake. The dialler makes the segment, so that its failure to get memory is its own error.
// The listener speaks first, so that no segment lies in a socket that nobody reads:
//
//	dialler                         listener
//	           <------------------  connVersion
//	connVersion, and the segment -->
//	           <------------------  welcome
//
// For either of its bytes the listener may send refusal, and why, up to the end of the stream.
// After that the socket carries only bytes that wake the other end, and its end says that that has gone.
const (
	// connVersion covers the handshake and the layout in pipe.go.
	connVersion = 0xc4
	welcome     = 0xc2
	refusal     = 0xc3

	maxReason = 1 << 10
)

// A side is one of the two ends. Its value is the number of the pipe that it reads.
type side int

const (
	listening side = iota
	dialling
)

// shakeHands takes over socket, and runs one side of the handshake with the listener at name.
func shakeHands(ctx context.Context, socket *net.UnixConn, name addr, own side) (*conn, error) {
	greet := admit
	if own == dialling {
		greet = call
	}
	stop := context.AfterFunc(ctx, func() { socket.SetDeadline(time.Unix(1, 0)) })
	segment, err := greet(socket)
	if !stop() {
		err = ctx.Err()
	}
	var c *conn
	if err == nil {
		c, err = newConn(socket, segment, name, own)
	}
	if err != nil {
		if segment != nil {
			segment.Close()
		}
		socket.Close()
	}
	return c, err
}

// currentUser is a variable for tests, which cannot become another user.
var currentUser = os.Geteuid

func checkUser(socket *net.UnixConn) error {
	_, user, err := sys.PeerOf(socket)
	switch {
	case err != nil:
		return err
	case user == sys.UnknownUser:
		return fmt.Errorf("%w: %w", sys.ErrUnknownUser, os.ErrPermission)
	case user != currentUser():
		return fmt.Errorf("the two ends belong to users %d and %d: %w", currentUser(), user, os.ErrPermission)
	}
	return nil
}

var errStranger = errors.New("the other end is not a connection of package shm, or is of another release")

// call is the dialler's side. It may return a segment with an error.
func call(socket *net.UnixConn) (*Segment, error) {
	if err := checkUser(socket); err != nil {
		return nil, err
	}
	if err := expect(socket, connVersion); err != nil {
		return nil, err
	}
	segment, err := Create(connSize)
	if err != nil {
		return nil, err
	}
	// If the listener has hung up, its answer says why.
	err = sys.SendFiles(socket, connVersion, segment.File())
	if err != nil && !errors.Is(err, syscall.EPIPE) && !errors.Is(err, syscall.ECONNRESET) {
		return segment, fmt.Errorf("cannot pass the segment: %w", cause(err))
	}
	return segment, expect(socket, welcome)
}

// expect reads the listener's next byte.
func expect(socket *net.UnixConn, want byte) error {
	answer := make([]byte, 1)
	switch _, err := socket.Read(answer); {
	case err != nil:
		return fmt.Errorf("the listener did not answer: %w", cause(err))
	case answer[0] == refusal:
		reason, _ := io.ReadAll(io.LimitReader(socket, maxReason))
		return fmt.Errorf("the listener refused: %s", reason)
	case answer[0] != want:
		return errStranger
	}
	return nil
}

// admit is the listener's side. It may return a segment with an error.
func admit(socket *net.UnixConn) (*Segment, error) {
	segment, err := receiveSegment(socket)
	answer := []byte{welcome}
	if err != nil {
		answer = append([]byte{refusal}, cause(err).Error()...)
	}
	_, answerErr := socket.Write(answer)
	return segment, errors.Join(err, answerErr)
}

func receiveSegment(socket *net.UnixConn) (*Segment, error) {
	if err := checkUser(socket); err != nil {
		return nil, err
	}
	if _, err := socket.Write([]byte{connVersion}); err != nil {
		return nil, err
	}
	version, files, err := sys.ReceiveFiles(socket, 1)
	switch {
	case err != nil:
		return nil, err
	case files == nil:
		return nil, errStranger
	}
	if info, err := files[0].Stat(); err != nil || version != connVersion || info.Size() != int64(headerSize+connSize) {
		files[0].Close()
		return nil, errStranger
	}
	return Open(files[0])
}
