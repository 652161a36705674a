package engine

import (
	"net"
	"slices"
	"time"

	"github.com/shmcomm/shmcomm/internal/link"
)

// A Contact is what the ranks of another job need to know about one rank.
type Contact struct {
	Identity link.Identity
	Host     int
	Address  string
	Board    int64
}

// Iface is the user's choice of network, if any.
func (g *Group) Iface() string { return g.engine.config.Iface }

// LinkTimeout is how long a silent link is given.
func (g *Group) LinkTimeout() time.Duration { return g.engine.config.LinkTimeout }

// Contact opens this rank to TCP, if its job has not, and says how to reach
// it. A job of one host is reached at ip. It must be called during a collective.
func (g *Group) Contact(ip string) (Contact, error) {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if g.err != nil {
		return Contact{}, g.err
	}
	if e.network == nil {
		listener, err := link.Listen(net.JoinHostPort(ip, "0"))
		if err == nil {
			err = e.startNetwork(listener)
		}
		if err != nil {
			return Contact{}, err
		}
	}
	address := e.network.listener.Addr().String()
	if e.config.Address != nil {
		address = e.config.Address[e.config.Rank]
	}
	return Contact{e.self.identity, e.self.host, address, g.NewGroupBoard()}, nil
}

// Merge is Derive for a group with members from other jobs, who prove
// themselves with secret.
func (g *Group) Merge(id uint64, name string, contacts []Contact, secret string) (*Group, error) {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	var members []*peer
	var boards []int64
	for _, c := range contacts {
		p := e.peers[c.Identity]
		if p == nil {
			p = e.addPeer(c.Identity, c.Host)
			p.link = &remote{address: c.Address, secret: secret}
		}
		if slices.Contains(members, p) {
			return nil, faultf(ErrInvalid, "%s is on both sides", e.nameOf(p))
		}
		members, boards = append(members, p), append(boards, c.Board)
	}
	return g.derive(id, name, members, boards)
}
