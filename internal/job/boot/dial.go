package boot

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/shmcomm/shmcomm/internal/job"
)

// headStart is how long a better address is tried before the next one is too.
const headStart = 250 * time.Millisecond

// dialAny returns the first connection on which rank 0 proves itself. An
// address that is silent, or leads to a stranger, holds up none of the others.
func (j *joiner) dialAny(ctx context.Context, addresses []string) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		attempts sync.WaitGroup
		first    sync.Once
		winner   net.Conn
	)
	errs := make([]error, len(addresses))
	for i, address := range addresses {
		ended := make(chan struct{})
		attempts.Go(func() {
			defer close(ended)
			conn, err := j.dialRendezvous(ctx, address)
			if err != nil {
				errs[i] = err
				return
			}
			first.Do(func() {
				winner = conn
				cancel()
			})
			if winner != conn {
				conn.Close()
			}
		})
		select {
		case <-ended:
		case <-time.After(headStart):
		}
	}
	attempts.Wait()
	if winner != nil {
		return winner, nil
	}
	err := errors.Join(errs...)
	// Under PMI, rank 0 was listening before anyone learnt where.
	if j.pmi != nil && !errors.As(err, new(*handshakeError)) {
		return nil, finalError{unreachableError{err}}
	}
	return nil, err
}

func (j *joiner) dialRendezvous(ctx context.Context, address string) (net.Conn, error) {
	conn, err := j.dial(ctx, address, j.linkTimeout)
	if err != nil {
		return nil, err
	}
	if conn, err = j.introduce(ctx, conn, j.networkSecret(), anyChair); err != nil {
		return nil, &handshakeError{address, err}
	}
	return conn, nil
}

// An unreachableError means that nothing answers where rank 0 did listen. It
// holds a PeerError, so that the launcher looks at what became of rank 0.
type unreachableError struct{ dials error }

func (e unreachableError) Error() string {
	return fmt.Sprintf("it has ended, or a firewall is in the way, or %s should name another network:\n%v", job.EnvIface, e.dials)
}

func (e unreachableError) Unwrap() []error { return []error{e.dials, &PeerError{Rank: 0}} }

// A handshakeError shows that something did listen at an address.
type handshakeError struct {
	address string
	err     error
}

func (e *handshakeError) Error() string { return e.address + ": " + e.err.Error() }
func (e *handshakeError) Unwrap() error { return e.err }
