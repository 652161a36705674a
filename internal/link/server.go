package link

import (
	"context"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"
)

// acceptPause is how often Serve looks again while it cannot take a caller,
// for want of a descriptor or of room in the lobby.
const acceptPause = 20 * time.Millisecond

// A Server admits the callers that prove a secret. Each caller has a goroutine
// of its own, on which the functions below are called.
type Server struct {
	Self Identity
	// SecretOf gives the secret that a caller who claims an identity must know,
	// or false to refuse it. The claim is not yet proved.
	SecretOf func(Identity) (Secret, bool)
	// Vet, if set, is called before the handshake, and refuses the caller by
	// returning an error. It must not block.
	Vet func(net.Conn) error
	// Refused, if set, is told of each caller that was not admitted, even one
	// that only hung up or was too slow. Claimed is zero if it did not greet.
	Refused func(claimed Identity, err error)
	// Admitted owns conn, which has no deadline.
	Admitted func(conn net.Conn, caller Identity)
}

// Serve admits callers until l is closed. It then closes the connections whose
// handshake or call of Admitted is still running, and returns when those have.
//
// It hangs up on slow callers when too many wait, so diallers must try again
// after a hang-up. It also holds one descriptor in reserve, with which it
// answers a caller when the process has no other. A wrapper around a listener
// should pass on SyscallConn, by which Serve sees that a caller waits.
func (s *Server) Serve(l net.Listener) {
	r := &reception{Server: s, listener: l, lobby: newLobby()}
	defer r.spare.free()
	var callers sync.WaitGroup
	defer callers.Wait()
	serving, stop := context.WithCancel(context.Background())
	defer stop()
	for {
		conn, err := r.accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		if !r.awaitRoom(conn) {
			conn.Close()
			continue
		}
		keepOpen := context.AfterFunc(serving, func() { conn.Close() })
		callers.Go(func() {
			defer keepOpen()
			r.answer(conn)
			r.spare.take() // before anything else gets a descriptor that conn has freed
		})
	}
}

// A reception is the state of one call of Serve.
type reception struct {
	*Server
	listener net.Listener
	lobby    *lobby
	spare    spareDescriptor
}

// accept takes the next caller, with the spare descriptor if there is no other.
func (r *reception) accept() (net.Conn, error) {
	r.spare.take()
	conn, err := r.listener.Accept()
	short := errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
	// Linux reports the shortage even if nobody is calling. A spare that was
	// freed then would go to the next file that the program opens.
	if !short || !hasCaller(r.listener) {
		return conn, err
	}
	r.lobby.evictOverdue()
	r.spare.free()
	return r.listener.Accept()
}

// awaitRoom puts conn in the lobby. It reports false if the listener closes first.
func (r *reception) awaitRoom(conn net.Conn) bool {
	for !r.lobby.tryEnter(conn) {
		if isClosed(r.listener) {
			return false
		}
		r.lobby.evictOverdue()
		select {
		case <-r.lobby.left:
		case <-time.After(acceptPause):
		}
	}
	return true
}

// answer admits or refuses a caller. Precondition: conn is in the lobby.
func (r *reception) answer(conn net.Conn) {
	admitted, caller, err := r.identify(conn)
	if err == nil {
		r.lobby.leave(conn)
		r.Admitted(admitted, caller)
		return
	}
	if r.Refused != nil {
		r.Refused(caller, err)
	}
	conn.Close() // first, so that the lobby's size bounds the descriptors
	r.lobby.leave(conn)
}

func (r *reception) identify(conn net.Conn) (net.Conn, Identity, error) {
	if r.Vet != nil {
		if err := r.Vet(conn); err != nil {
			return nil, Identity{}, err
		}
	}
	return admit(conn, r.Self, func(claimed Identity) (Secret, bool) {
		r.lobby.noteGreeting(conn)
		return r.SecretOf(claimed)
	})
}
