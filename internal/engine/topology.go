package engine

import "slices"

// Topology says which members share a segment. Callers must not change it.
type Topology struct {
	Leaders []int // the lowest rank of each host, in order
	HostOf  []int // for each rank, an index into Leaders
	Local   []int // the ranks on this rank's host, in order
	// ByHost lists the ranks host by host; host i's run from HostStart[i] to HostStart[i+1].
	ByHost, HostStart []int
	// Contiguous is whether each host's ranks are consecutive, so that
	// reducing host by host keeps rank order.
	Contiguous bool
}

func topologyOf(members []*peer) Topology {
	type hostKey struct {
		job  uint64
		host int
	}
	var t Topology
	var ranksOn [][]int
	hosts := map[hostKey]int{}
	for rank, p := range members {
		key := hostKey{p.identity.Job, p.host}
		host, seen := hosts[key]
		if !seen {
			host = len(t.Leaders)
			hosts[key] = host
			t.Leaders, ranksOn = append(t.Leaders, rank), append(ranksOn, nil)
		}
		t.HostOf, ranksOn[host] = append(t.HostOf, host), append(ranksOn[host], rank)
		if p.link == nil {
			t.Local = append(t.Local, rank)
		}
	}
	t.HostStart = []int{0}
	for _, ranks := range ranksOn {
		t.ByHost = append(t.ByHost, ranks...)
		t.HostStart = append(t.HostStart, len(t.ByHost))
	}
	t.Contiguous = slices.IsSorted(t.HostOf)
	return t
}
