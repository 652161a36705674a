package member

import (
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/link"
)

// A Contact is what the ranks of another job need to know about one rank.
type Contact struct {
	Identity link.Identity
	Host     int
	Address  string
}

// Contact opens this rank to TCP, if its job has not, and says how to reach
// it. A job of one host is reached at ip. It must be called during a collective.
func (g *Group) Contact(ip string) (Contact, error) {
	j := g.job
	j.Lock()
	defer j.Unlock()
	if g.Err != nil {
		return Contact{}, g.Err
	}
	if j.Network == nil {
		listener, err := link.ListenWithin(ip, j.Config.Network.Ports)
		if err == nil {
			err = j.ListenLocked(listener)
		}
		if err != nil {
			return Contact{}, err
		}
	}
	address := j.Network.Listener.Addr().String()
	if j.Config.Address != nil {
		address = j.Config.Address[j.Config.Rank]
	}
	return Contact{j.Self.Identity, j.Self.Host, address}, nil
}

// Merge is Derive for a group with members from other jobs, who prove themselves with secret. It follows Contact.
func (g *Group) Merge(id uint64, name string, contacts []Contact, secret string) (*Group, error) {
	j := g.job
	j.Lock()
	defer j.Unlock()
	if err := g.checkDeriveLocked(); err != nil {
		return nil, err
	}
	seen := map[link.Identity]bool{}
	for _, c := range contacts {
		if seen[c.Identity] {
			return nil, fault.New(fault.ErrInvalid, "%s is on both sides", j.NameOf(&engine.Peer{Identity: c.Identity}))
		}
		seen[c.Identity] = true
	}
	members := make([]*engine.Peer, len(contacts))
	for i, c := range contacts {
		if rank := g.find(c.Identity); rank != engine.NoRank {
			members[i] = g.Members[rank]
		} else if rank := j.world.find(c.Identity); rank != engine.NoRank {
			members[i] = j.world.Members[rank]
		} else {
			members[i] = j.NewGuestLocked(c.Identity, c.Host, c.Address, secret, id)
		}
	}
	return g.addChildLocked(id, name, members), nil
}

// keepGuestsLocked changes how many groups and notices keep each of g's guests a peer.
func (j *job) keepGuestsLocked(g *Group, by int) {
	for i := 0; g.mixed && i < g.Size(); i++ {
		if p := g.Members[i]; j.isGuest(p) {
			j.guests[p] += by
			j.Attention = j.Attention || j.guests[p] == 0
		}
	}
}

// partLocked says goodbye to each guest that is no longer needed, once all that
// was sent to it has gone out, and forgets it when its link has closed.
func (j *job) partLocked() {
	if !j.Attention {
		return
	}
	j.Attention = false
	for p, keepers := range j.guests {
		switch {
		case keepers > 0:
		case p.BusyLocked():
			j.Attention = true
		case p.Link.Open():
			j.Attention = true
			j.sayByeLocked(p)
		default:
			p.Fate = max(p.Fate, link.Left)
			p.Link.Forget()
			delete(j.guests, p)
			delete(j.records, p)
		}
	}
}
