package shm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// Dial connects to a [Listen] of the same user. The context covers only the connecting.
//
// The connection is a stream of bytes, like a unix socket, so net/http and the like run
// over it unchanged. It has deadlines, and CloseWrite and CloseRead methods. When the
// peer closes or dies, Read returns what it had written and then [io.EOF], and Write fails.
// A peer that damages the shared memory can spoil the data, or cause [ErrCorrupt], but no more.
//
// A call that must wait spins for up to 50 µs, if that has been paying, and then sleeps
// without holding a thread. A connection takes one descriptor at each end, and about
// half a MiB of shared memory, which goes when both ends have closed or died.
func Dial(ctx context.Context, name string) (net.Conn, error) {
	c, err := dial(ctx, name)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Addr: addr(name), Err: cause(err)}
	}
	return c, nil
}

func dial(ctx context.Context, name string) (*conn, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	socket, err := new(net.Dialer).DialContext(ctx, "unix", name)
	if err != nil {
		return nil, err
	}
	return shakeHands(ctx, socket.(*net.UnixConn), "", addr(name), call)
}

// The handshake. The dialler makes the segment, so that its failure to get memory is its own error:
//
//	dialler                         listener
//	connVersion, and the segment -->
//	           <------------------  welcome; or refusal, and why, up to the end of the stream
//
// After that the socket carries only bytes that wake the other end, and its end says that that has gone.
const (
	// connVersion covers the handshake and the layout in pipe.go.
	connVersion = 0xc1
	welcome     = 0xc2
	refusal     = 0xc3

	maxReason = 1 << 10
)

// shakeHands takes over socket, and runs one side of the handshake. The end with no local name is the dialler.
func shakeHands(ctx context.Context, socket *net.UnixConn, local, remote addr, side func(*net.UnixConn) (*Segment, error)) (*conn, error) {
	stop := context.AfterFunc(ctx, func() { socket.SetDeadline(time.Unix(1, 0)) })
	segment, err := side(socket)
	if !stop() {
		err = ctx.Err()
	}
	var c *conn
	if err == nil {
		c, err = newConn(socket, segment, local, remote)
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
	if err == nil && user != currentUser() {
		err = fmt.Errorf("the two ends belong to users %d and %d: %w", currentUser(), user, os.ErrPermission)
	}
	return err
}

var errStranger = errors.New("the other end is not a connection of package shm, or is of another release")

// call is the dialler's side. It may return a segment with an error.
func call(socket *net.UnixConn) (*Segment, error) {
	if err := checkUser(socket); err != nil {
		return nil, err
	}
	segment, err := Create(connSize)
	if err != nil {
		return nil, err
	}
	_ = sys.SendFiles(socket, connVersion, segment.File()) // if the listener has hung up, the read says why
	answer := make([]byte, 1)
	switch _, err := socket.Read(answer); {
	case err != nil:
		return segment, fmt.Errorf("the listener did not answer: %w", cause(err))
	case answer[0] == refusal:
		reason, _ := io.ReadAll(io.LimitReader(socket, maxReason))
		return segment, fmt.Errorf("the listener refused: %s", reason)
	case answer[0] != welcome:
		return segment, errStranger
	}
	return segment, nil
}

// admit is the listener's side. It may return a segment with an error.
func admit(socket *net.UnixConn) (*Segment, error) {
	segment, err := receiveSegment(socket)
	answer := []byte{welcome}
	if err != nil {
		answer = append([]byte{refusal}, err.Error()...)
	}
	_, answerErr := socket.Write(answer)
	return segment, errors.Join(err, answerErr)
}

func receiveSegment(socket *net.UnixConn) (*Segment, error) {
	if err := checkUser(socket); err != nil {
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
