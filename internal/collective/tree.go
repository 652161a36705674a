package collective

import (
	"slices"

	"github.com/shmcomm/shmcomm/internal/collective/choose"
)

// Trees are the ways in which a board's members pass their posts up to member 0.
// Each field lists this member's children in one of them.
type Trees struct {
	// Flat has every other member as a child of member 0.
	Flat []int
	// ByRank keeps rank order and depends on nothing but the number of members,
	// so floats come out the same on any machine.
	ByRank []int
	// ByCache joins the members that share a cache first, so that one post leaves each.
	ByCache []int
	// ForGather keeps rank order too. This member's part of it holds Gathered members.
	ForGather []int
	Gathered  int
}

// NewTrees takes the cache domain of each member. Where members are crowded,
// each level of a tree would cost a round of the scheduler, so those are flat that can be.
func NewTrees(member int, domains []int, crowded bool) *Trees {
	members := len(domains)
	t := &Trees{}
	t.Flat, t.Gathered = radixTree(member, members, members)
	t.ByCache, t.ForGather = t.Flat, t.Flat
	var below int
	t.ByRank, below = radixTree(member, members, choose.FanIn)
	if !crowded {
		t.ByCache, t.ForGather, t.Gathered = cacheTree(member, domains), t.ByRank, below
	}
	return t
}

// radixTree returns a node's children, in order, and the size of its subtree,
// which is the nodes from it on.
func radixTree(node, nodes, radix int) (children []int, size int) {
	stride := 1
	for ; stride < nodes && node%(stride*radix) == 0; stride *= radix {
		for child := node + stride; child < min(node+stride*radix, nodes); child += stride {
			children = append(children, child)
		}
	}
	return children, min(stride, nodes-node)
}

// cacheTree is a radixTree in each domain, and another over their first members.
func cacheTree(member int, domains []int) (children []int) {
	var near, firsts []int
	seen := map[int]bool{}
	for m, domain := range domains {
		if domain == domains[member] {
			near = append(near, m)
		}
		if !seen[domain] {
			seen[domain], firsts = true, append(firsts, m)
		}
	}
	for _, level := range [][]int{near, firsts} {
		if node := slices.Index(level, member); node >= 0 {
			nodes, _ := radixTree(node, len(level), choose.FanIn)
			for _, child := range nodes {
				children = append(children, level[child])
			}
		}
	}
	return children
}

// Trees is for a team that has a board.
func (t *Team) Trees() *Trees {
	c := t.comm
	if c.trees == nil {
		domains := make([]int, t.Size)
		for member, rank := range c.topology.Local() {
			if c.config.Caches != nil {
				domains[member] = c.config.Caches[c.group.Members[rank].Neighbor.Rank]
			}
		}
		c.trees = NewTrees(t.Rank, domains, c.config.Crowded)
	}
	return c.trees
}
