package link

import (
	"context"
	"errors"
	"net"
	"sync"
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
	lobby := newLobby()
	defer lobby.holdSpare(false)
	var callers sync.WaitGroup
	defer callers.Wait()
	serving, stop := context.WithCancel(context.Background())
	defer stop()
	for {
		conn, err := lobby.accept(l)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		for !lobby.tryEnter(conn) {
			if closed := withDescriptor(l, func(int) error { return nil }) != nil; closed {
				conn.Close()
				return
			}
		}
		keepOpen := context.AfterFunc(serving, func() { conn.Close() })
		callers.Go(func() {
			defer keepOpen()
			s.answer(conn, lobby)
			lobby.holdSpare(true) // before anything else gets a descriptor that conn has freed
		})
	}
}

// answer admits or refuses a caller. Precondition: conn is in the lobby.
func (s *Server) answer(conn net.Conn, lobby *lobby) {
	admitted, caller, err := s.identify(conn, lobby)
	if err == nil {
		lobby.leave(conn)
		s.Admitted(admitted, caller)
		return
	}
	if s.Refused != nil {
		s.Refused(caller, err)
	}
	conn.Close() // first, so that the lobby's size bounds the descriptors
	lobby.leave(conn)
}

func (s *Server) identify(conn net.Conn, lobby *lobby) (net.Conn, Identity, error) {
	if s.Vet != nil {
		if err := s.Vet(conn); err != nil {
			return nil, Identity{}, err
		}
	}
	return admit(conn, s.Self, func(claimed Identity) (Secret, bool) {
		lobby.allow(conn, proofGrace)
		return s.SecretOf(claimed)
	})
}
