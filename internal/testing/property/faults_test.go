package property

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
)

// injected is in the text of every failure that a test causes.
const injected = "injected shortage"

// A saboteur makes a rank's system calls fail now and then.
type saboteur struct {
	mu         sync.Mutex
	random     *rand.Rand
	linkFaults int // left to cause; each costs a pause before the next attempt
}

func (s *saboteur) strikes(odds int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.random.IntN(odds) == 0
}

func (s *saboteur) strikesLink() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.linkFaults == 0 || s.random.IntN(2) == 0 {
		return false
	}
	s.linkFaults--
	return true
}

// withShortages makes dial, accept, mmap and fallocate fail, and cuts connections
// at any point before they have become links.
func withShortages(job conformance.Job, random *rand.Rand) conformance.Job {
	seed := random.Uint64()
	return with(job, func(config *collective.Config) {
		s := &saboteur{random: rand.New(rand.NewPCG(seed, uint64(config.Rank))), linkFaults: 2}
		config.Annex, config.Dial = shortAnnex{config.Annex, s, len(config.Host)}, s.dial
		if config.Listener != nil {
			config.Listener = shortListener{config.Listener, s}
		}
	})
}

func (s *saboteur) dial(ctx context.Context, address string, timeout time.Duration) (net.Conn, error) {
	if s.strikesLink() {
		return nil, fmt.Errorf("%s: %w", injected, syscall.EMFILE)
	}
	conn, err := link.Dial(ctx, address, timeout)
	if err == nil && s.strikesLink() {
		return unusableConn{conn}, nil
	}
	return conn, err
}

// An unusableConn gets through the handshake and the verdict, and then cannot be
// polled, as when there is no descriptor to duplicate it to.
type unusableConn struct{ net.Conn }

func (unusableConn) SyscallConn() (syscall.RawConn, error) {
	return nil, fmt.Errorf("%s: %w", injected, syscall.EMFILE)
}

type shortListener struct {
	net.Listener
	*saboteur
}

func (l shortListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil && l.strikesLink() {
		conn.Close()
		return nil, fmt.Errorf("%s: %w", injected, syscall.ENOBUFS)
	}
	return conn, err
}

type shortAnnex struct {
	annex.Store
	*saboteur
	ranks int // the odds lengthen with them, so that a call on all can still succeed
}

func (a shortAnnex) Map(offset int64, size int) ([]byte, error) {
	if a.strikes(3 * a.ranks) {
		return nil, fmt.Errorf("%s: %w", injected, syscall.ENOMEM)
	}
	return a.Store.Map(offset, size)
}

func (a shortAnnex) Reserve(offset int64, size int) error {
	if a.strikes(10 * a.ranks) {
		return fmt.Errorf("%s: %w", injected, syscall.ENOSPC)
	}
	return a.Store.Reserve(offset, size)
}
