package engine

import (
	"slices"
	"time"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/link"
)

// A Contact is what the ranks of another job need to know about one rank.
type Contact struct {
	Identity link.Identity
	Host     int
	Address  string
}

// Iface is the user's choice of network, if any.
func (g *Group) Iface() string { return g.engine.config.Iface }

// Network is what the user asks of connections and listeners.
func (g *Group) Network() job.Network { return g.engine.config.Network }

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
		listener, err := link.ListenWithin(ip, e.config.Network.Ports)
		if err == nil {
			err = e.startNetworkLocked(listener)
		}
		if err != nil {
			return Contact{}, err
		}
	}
	address := e.network.listener.Addr().String()
	if e.config.Address != nil {
		address = e.config.Address[e.config.Rank]
	}
	return Contact{e.self.identity, e.self.host, address}, nil
}

// Merge is Derive for a group with members from other jobs, who prove
// themselves with secret.
func (g *Group) Merge(id uint64, name string, contacts []Contact, secret string) (*Group, error) {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := g.checkDeriveLocked(); err != nil {
		return nil, err
	}
	members, seen := make([]*peer, len(contacts)), map[link.Identity]bool{}
	for i, c := range contacts {
		if rank := g.find(c.Identity); rank != NoRank {
			members[i] = g.members[rank]
		} else if rank := e.world.find(c.Identity); rank != NoRank {
			members[i] = e.world.members[rank]
		} else {
			members[i] = &peer{identity: c.Identity, host: c.Host, eagerLimit: e.config.Sizes.EagerRemote, remote: &remote{address: c.Address, secret: secret, meeting: id}}
		}
		if seen[c.Identity] {
			return nil, fault.New(fault.ErrInvalid, "%s is on both sides", e.nameOf(members[i]))
		}
		seen[c.Identity] = true
	}
	for _, p := range members {
		if p.isGuest() {
			e.peers[p.remote.alias(p.identity)] = p
		}
	}
	return e.addGroupLocked(id, name, members), nil
}

// isGuest reports whether p is a rank of another job.
func (p *peer) isGuest() bool { return p.remote != nil && p.remote.meeting != 0 }

// retainLocked keeps g's guests as peers until a matching dismissLocked.
func (e *Engine) retainLocked(g *Group) {
	for i := 0; g.mixed && i < len(g.members); i++ {
		if p := g.members[i]; p.isGuest() {
			p.remote.groups++
		}
	}
}

func (e *Engine) dismissLocked(g *Group) {
	for i := 0; g.mixed && i < len(g.members); i++ {
		if p := g.members[i]; p.isGuest() {
			p.remote.groups--
			if p.remote.groups == 0 {
				e.closing.parting = append(e.closing.parting, p)
			}
		}
	}
}

// partLocked says goodbye to each guest that is no longer needed, once all that
// was sent to it has gone out, and forgets it when its link has closed.
func (e *Engine) partLocked() {
	e.closing.parting = slices.DeleteFunc(e.closing.parting, func(p *peer) bool {
		r := p.remote
		if !p.queue.empty() || len(p.sends) > 0 {
			return false
		}
		if r.hasStream() {
			e.sayByeLocked(p, 0)
			return false
		}
		p.fate, r.state = max(p.fate, left), down
		delete(e.peers, r.alias(p.identity))
		return true
	})
}
