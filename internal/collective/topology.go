package collective

import (
	"slices"
)

// Topology is a communicator's ranks as nested domains, seen from one of them.
type Topology struct {
	// Levels runs from this rank's host to the domain that holds every rank.
	Levels []Level
	Hosts  int
	Host   int // which of those is this rank's, in the order of their lowest ranks
	// ByHost divides all the ranks into hosts, whatever levels lie between.
	ByHost       Level
	Fewest, Most int // ranks on a host
	// Order lists the ranks so that those of each domain lie together.
	Order []int
	// Contiguous is whether that is rank order, so that reducing level by level keeps it.
	Contiguous bool
}

// A Level is one domain that this rank lies in, divided into the domains of the
// level below, or on a host into ranks. Those are its members.
type Level struct {
	Leaders  []int   // the lowest rank of each member, in order
	Start    []int   // member i's ranks are Order[Start[i]:Start[i+1]]
	MemberOf []int32 // for each rank, or outside
}

const outside = Nobody

// Local lists the ranks on this rank's host, in order.
func (t *Topology) Local() []int { return t.Levels[0].Leaders }

// On lists the ranks on a member of ByHost, in order.
func (t *Topology) On(host int) []int { return t.Order[t.ByHost.Start[host]:t.ByHost.Start[host+1]] }

func topologyOf(g *Group, above []func(HostID) int) Topology {
	// Each entry gives, for each rank, the lowest rank of its domain.
	partitions := [][]int{
		leadersBy(g.Size(), func(rank int) int { return rank }),
		leadersBy(g.Size(), g.HostOf),
	}
	for _, domainOf := range above {
		partitions = append(partitions, leadersBy(g.Size(), func(rank int) int { return domainOf(g.HostOf(rank)) }))
	}
	partitions = append(partitions, make([]int, g.Size()))

	t := Topology{Order: slices.Clone(partitions[0])}
	for _, leaderOf := range partitions[1:] {
		slices.SortStableFunc(t.Order, func(a, b int) int { return leaderOf[a] - leaderOf[b] })
	}
	t.Contiguous = slices.IsSorted(t.Order)
	for rank, leader := range partitions[1] {
		if rank == partitions[1][g.Rank()] {
			t.Host = t.Hosts
		}
		if leader == rank {
			t.Hosts++
		}
	}
	for i, domains := range partitions[1:] {
		t.Levels = append(t.Levels, levelOf(t.Order, partitions[i], domains, domains[g.Rank()]))
	}
	t.ByHost, t.Fewest = t.Levels[1], g.Size()
	if len(above) > 0 {
		t.ByHost = levelOf(t.Order, partitions[1], partitions[len(partitions)-1], 0)
	}
	for host := range t.Hosts {
		t.Fewest, t.Most = min(t.Fewest, len(t.On(host))), max(t.Most, len(t.On(host)))
	}
	return t
}

// leadersBy returns, for each rank, the lowest one with the same key.
func leadersBy[K comparable](size int, key func(rank int) K) []int {
	leaderOf, first := make([]int, size), map[K]int{}
	for rank := range size {
		k := key(rank)
		if _, seen := first[k]; !seen {
			first[k] = rank
		}
		leaderOf[rank] = first[k]
	}
	return leaderOf
}

// levelOf divides the domain that own leads into members.
func levelOf(order, members, domains []int, own int) Level {
	l, end := Level{MemberOf: make([]int32, len(order))}, 0
	for i, rank := range order {
		if domains[rank] != own {
			l.MemberOf[rank] = outside
			continue
		}
		if members[rank] == rank { // a member's lowest rank comes first
			l.Leaders, l.Start = append(l.Leaders, rank), append(l.Start, i)
		}
		l.MemberOf[rank], end = int32(len(l.Leaders)-1), i+1
	}
	l.Start = append(l.Start, end)
	return l
}
