package boot

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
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
	if !strings.EqualFold(host, "localhost") && !isLoopback(host) {
		host = ""
	}
	if number, _ := strconv.Atoi(port); !j.network.Ports.Allows(number) {
		return nil, fmt.Errorf("%s=%s names a port outside %s=%v: pick one inside the range, or widen it", job.EnvAddr, j.address, job.EnvPorts, j.network.Ports)
	}
	return nil, j.openRendezvous(link.Listen(net.JoinHostPort(host, port)))
}

// openRendezvous takes the results of listening.
func (j *joiner) openRendezvous(l net.Listener, err error) error {
	if err != nil {
		return fmt.Errorf("cannot open the rendezvous: %w", err)
	}
	id, bound := j.job.ID, ipOf(l.Addr())
	j.world = j.chair(agenda{
		secret: j.networkSecret(),
		vet:    func(conn net.Conn) error { return link.Tune(conn, j.linkTimeout) },
		welcome: func(conn net.Conn) *welcome {
			return &welcome{ID: id, BoundIP: bound, ReachedIP: ipOf(conn.LocalAddr())}
		},
	}, l)
	return nil
}

func (j *joiner) networkSecret() link.Secret {
	return link.Secret{Text: j.secret, Encrypt: j.network.Encrypt}
}

// ipOf is empty for a listener on all of a host's addresses.
func ipOf(a net.Addr) string {
	if ip := a.(*net.TCPAddr).AddrPort().Addr().Unmap(); !ip.IsUnspecified() {
		return ip.String()
	}
	return ""
}

func portOf(a net.Addr) int { return a.(*net.TCPAddr).Port }

func isLoopback(ip string) bool { return net.ParseIP(ip).IsLoopback() }

// enterRendezvous learns the job's ID. It returns the address for this host's
// listeners, which is one that is known to work: the one that reached rank 0.
func (j *joiner) enterRendezvous(candidates []string) (ip string, err error) {
	j.job.Secret = j.secret
	if j.rank == 0 {
		j.rootIP = ipOf(j.world.listeners[0].Addr())
		return j.rootIP, nil
	}
	defer j.sayIfSlow(func() string { return "rank 0 at " + strings.Join(candidates, " or ") })()
	err = j.retry("reach rank 0", func(ctx context.Context) error {
		conn, err := j.dialAny(ctx, candidates)
		if err == nil {
			j.toWorld = j.newLine(conn, 0)
		}
		return err
	})
	if errors.Is(err, link.ErrSecret) {
		err = fmt.Errorf("%w; this rank has %s: %s", err, describeSources(j.given.sources()), sameSecretAdvice)
	}
	if err != nil {
		return "", err
	}
	w, err := j.greet(j.toWorld)
	if err != nil {
		return "", err
	}
	j.job.ID, j.rootIP = w.ID, w.ReachedIP
	ip = ipOf(j.toWorld.conn.LocalAddr())
	// On rank 0's machine any address works, even one that no other can reach.
	if ip == w.ReachedIP || isLoopback(ip) {
		return w.BoundIP, nil
	}
	return ip, nil
}

// listen opens the rank's listener on ip, unless the user chose an interface,
// and says where it is. An empty ip means every address.
func (j *joiner) listen(ip string) (_ string, port int, err error) {
	if j.iface != "" {
		ips, err := j.localAddresses()
		if err != nil {
			return "", 0, err
		}
		ip = ips[0]
	}
	if j.job.Listener, err = link.ListenWithin(ip, j.network.Ports); err != nil {
		return "", 0, err
	}
	return ip, portOf(j.job.Listener.Addr()), nil
}

func (j *joiner) localAddresses() ([]string, error) {
	ips, err := link.LocalAddresses(j.iface)
	if err != nil && j.iface != "" {
		err = fmt.Errorf("%s: %w", job.EnvIface, err)
	}
	return ips, err
}

// tellRendezvous passes on the report of a rank of the host that this one leads.
func (j *joiner) tellRendezvous(r ready, deadline time.Time) {
	r.CPUs, r.Patience = nil, time.Until(deadline)
	if j.world != nil {
		j.world.failBefore(complete, j.world.record(&r))
		return
	}
	j.toWorld.send(note{Ready: &r}) // if rank 0 has failed, fetchLayout hears why
}

// leaveRendezvous returns the job's layout, if this rank leads its host.
func (j *joiner) leaveRendezvous() (placed *layout, err error) {
	switch {
	case j.world != nil:
		placed, err = j.announceLayout()
	case j.toWorld != nil && j.host != nil:
		placed, err = j.fetchLayout()
	default:
		return new(layout), nil
	}
	if err == nil {
		placed.RootIP = j.reachRoot(placed)
	}
	return placed, err
}

// reachRoot is the address of rank 0's machine for this host to use.
func (j *joiner) reachRoot(placed *layout) string {
	// Loopback would work as well, but not for another job that is given these addresses.
	if j.rootIP != "" && (!isLoopback(j.rootIP) || isLoopback(placed.RootIP)) {
		return j.rootIP
	}
	return placed.RootIP
}

// announceLayout waits for every rank, and sends the layout to the leaders.
// Precondition: this is rank 0.
func (j *joiner) announceLayout() (*layout, error) {
	everyone := make([]int, j.size)
	for rank := range everyone {
		everyone[rank] = rank
	}
	if err := j.world.await(everyone, complete); err != nil {
		return nil, err
	}
	placed, err := newLayout(j.world.ready)
	if err != nil {
		return nil, err
	}
	placed.RootIP = "127.0.0.1"
	var leaders []*line
	for rank, l := range j.world.guests {
		if j.world.ready[rank].Leader == rank {
			leaders = append(leaders, l)
		}
		if reached := ipOf(l.conn.LocalAddr()); !isLoopback(reached) {
			placed.RootIP = reached
		}
	}
	slices.SortFunc(leaders, func(a, b *line) int { return a.rank - b.rank })
	return placed, j.sendLayout(placed, leaders)
}
