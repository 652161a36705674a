package boot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/link"
)

// locateRendezvous opens the rendezvous on rank 0, and on the others returns
// the addresses that it may have. Every rank then knows the secret.
func (j *joiner) locateRendezvous() ([]string, error) {
	if j.pmi != nil {
		return j.askLauncher()
	}
	if j.rank != 0 || j.oneHost {
		return []string{j.address}, nil
	}
	// A name may resolve to loopback on its own host, or not yet at all, so
	// only a plain request for loopback narrows the listener.
	host, port, _ := net.SplitHostPort(j.address)
	if !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback() {
		host = ""
	}
	_, err := j.openRendezvous(net.JoinHostPort(host, port))
	return nil, err
}

// openRendezvous returns the port that it listens on.
func (j *joiner) openRendezvous(address string) (string, error) {
	l, err := link.Listen(address)
	if err != nil {
		return "", fmt.Errorf("cannot open the rendezvous: %w", err)
	}
	id, bound := j.job.ID, ipOf(l.Addr())
	j.world = j.chair(l, agenda{
		vet: func(conn net.Conn) error { return link.Tune(conn, j.linkTimeout) },
		welcome: func(conn net.Conn) *welcome {
			return &welcome{ID: id, BoundIP: bound, ReachedIP: ipOf(conn.LocalAddr())}
		},
		stays: func(rank int, r *ready) bool { return r.Leader == rank },
	})
	return portOf(l.Addr()), nil
}

// ipOf is empty for a listener on all of a host's addresses.
func ipOf(a net.Addr) string {
	if ip := a.(*net.TCPAddr).AddrPort().Addr().Unmap(); !ip.IsUnspecified() {
		return ip.String()
	}
	return ""
}

func portOf(a net.Addr) string { return fmt.Sprint(a.(*net.TCPAddr).Port) }

// enterRendezvous learns the job's ID, and opens this rank's listener on an
// address that is known to work: the one that reached rank 0.
func (j *joiner) enterRendezvous(candidates []string) error {
	j.job.Secret = j.secret
	if j.rank == 0 {
		j.rootIP = ipOf(j.world.listener.Addr())
		return j.listen(j.rootIP)
	}
	err := j.retry("reach rank 0", func(ctx context.Context) error {
		conn, err := j.dialAny(ctx, candidates)
		if err == nil {
			j.toWorld = j.newLine(conn, 0)
		}
		return err
	})
	if err != nil {
		return err
	}
	w, err := j.greet(j.toWorld)
	if err != nil {
		return err
	}
	j.job.ID, j.rootIP = w.ID, w.ReachedIP
	own := ipOf(j.toWorld.conn.LocalAddr())
	// On rank 0's host any address works, even one that no other host can reach.
	if own == w.ReachedIP || netip.MustParseAddr(own).IsLoopback() {
		own = w.BoundIP
	}
	return j.listen(own)
}

// listen opens the rank's listener on ip, unless the user chose an interface.
// An empty ip means every address.
func (j *joiner) listen(ip string) (err error) {
	if j.iface != "" {
		ips, err := j.localAddresses()
		if err != nil {
			return err
		}
		ip = ips[0]
	}
	if j.job.Listener, err = link.Listen(net.JoinHostPort(ip, "0")); err != nil {
		return err
	}
	j.advertised = net.JoinHostPort(ip, portOf(j.job.Listener.Addr()))
	return nil
}

func (j *joiner) localAddresses() ([]string, error) {
	ips, err := link.LocalAddresses(j.iface)
	if err != nil && j.iface != "" {
		err = fmt.Errorf("%s: %w", job.EnvIface, err)
	}
	return ips, err
}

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
	conn, err := link.Dial(ctx, address, j.linkTimeout)
	if err != nil {
		return nil, err
	}
	if err := j.introduce(ctx, conn); err != nil {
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

// leaveRendezvous reports who leads this rank. Leaders get the job's layout.
func (j *joiner) leaveRendezvous(leader int) (*layout, error) {
	own := &ready{Leader: leader, Address: j.advertised}
	if j.rank == 0 {
		return j.announceLayout(own)
	}
	j.toWorld.send(note{Ready: own}) // if rank 0 has failed, the leader hears why
	if leader != j.rank {
		return nil, nil
	}
	return j.receiveLayout(j.toWorld)
}

// announceLayout waits for every rank, and sends the layout to the leaders.
// Precondition: this is rank 0.
func (j *joiner) announceLayout(own *ready) (*layout, error) {
	everyone := make([]int, j.size)
	for rank := range everyone {
		everyone[rank] = rank
	}
	if err := j.world.await(own, everyone); err != nil {
		return nil, err
	}
	placed := &layout{Host: make([]int, j.size), Address: make([]string, j.size)}
	led := map[int][]int{}
	for rank := range everyone {
		r := j.world.ready[rank]
		led[r.Leader] = append(led[r.Leader], rank)
		placed.Host[rank], placed.Address[rank] = led[r.Leader][0], r.Address
	}
	for _, ranks := range led {
		if err := checkHostRanks(len(ranks)); err != nil {
			return nil, err
		}
	}
	if len(led) == 1 {
		placed.Address = nil
	}
	for leader := range led {
		if l := j.world.guests[leader]; l != nil {
			if err := l.send(note{Layout: placed}); err != nil {
				return nil, err
			}
		}
	}
	return placed, nil
}

// adopt completes the Job from the layout.
func (j *joiner) adopt(placed *layout) {
	job := j.job
	job.Host, job.Address, job.Crowded, job.Caches = placed.Host, placed.Address, placed.Crowded, placed.Caches
	if job.Address == nil && job.Listener != nil {
		job.Listener.Close()
		job.Listener = nil
	}
	for rank, address := range job.Address {
		if port, onRootHost := strings.CutPrefix(address, ":"); onRootHost {
			job.Address[rank] = net.JoinHostPort(cmp.Or(j.rootIP, "127.0.0.1"), port)
		}
	}
}
