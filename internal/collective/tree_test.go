package collective

import (
	"slices"
	"testing"

	"github.com/shmcomm/shmcomm/internal/collective/choose"
)

// A forest is one kind of tree, as every member's children.
type forest [][]int

func forestOf(domains []int, crowded bool, kind func(*Trees) []int) (f forest) {
	for member := range domains {
		f = append(f, kind(NewTrees(member, domains, crowded)))
	}
	return f
}

// below lists a member and those under it, in the order in which their posts are combined.
func (f forest) below(member int) []int {
	members := []int{member}
	for _, child := range f[member] {
		members = append(members, f.below(child)...)
	}
	return members
}

// criticalPath counts the posts that are read one after another before member can make its own.
func (f forest) criticalPath(member int) (reads int) {
	for _, child := range f[member] {
		reads = max(reads, f.criticalPath(child)) + 1
	}
	return reads
}

// crossings counts the posts that are read from another domain.
func (f forest) crossings(domains []int) (reads int) {
	for member, children := range f {
		for _, child := range children {
			if domains[child] != domains[member] {
				reads++
			}
		}
	}
	return reads
}

func domainsOf(members int, domain func(member int) int) (domains []int) {
	for member := range members {
		domains = append(domains, domain(member))
	}
	return domains
}

func byRank(t *Trees) []int  { return t.ByRank }
func byCache(t *Trees) []int { return t.ByCache }

func TestLinesReadOnInventedHosts(t *testing.T) {
	for _, host := range []struct {
		name                     string
		members                  int
		domain                   func(member int) int
		rankPath, cachePath, far int
	}{
		{"one cache", 32, func(int) int { return 0 }, 10, 10, 0},
		{"16 dies of 8", 128, func(m int) int { return m / 8 }, 15, 15, 15},
		{"2 sockets, dealt in turn", 128, func(m int) int { return m % 2 }, 15, 15, 1},
		{"16 dies of 6", 96, func(m int) int { return m / 6 }, 15, 13, 15},
		{"64 dies of 16", 1024, func(m int) int { return m / 16 }, 22, 22, 63},
	} {
		domains := domainsOf(host.members, host.domain)
		ranks, caches := forestOf(domains, false, byRank), forestOf(domains, false, byCache)
		if r, c, far := ranks.criticalPath(0), caches.criticalPath(0), caches.crossings(domains); r != host.rankPath || c != host.cachePath || far != host.far {
			t.Errorf("%s: critical paths of %d and %d posts with %d far reads, want %d, %d and %d", host.name, r, c, far, host.rankPath, host.cachePath, host.far)
		}
	}
}

func TestEveryTreeHoldsEachMemberOnce(t *testing.T) {
	for members := 1; members <= 2*choose.FanIn*choose.FanIn+1; members += 1 + members/20 {
		inOrder := domainsOf(members, func(m int) int { return m })
		for _, crowded := range []bool{false, true} {
			domains := domainsOf(members, func(m int) int { return m * 7 % 5 })
			if got := slices.Sorted(slices.Values(forestOf(domains, crowded, byCache).below(0))); !slices.Equal(got, inOrder) {
				t.Fatalf("%d members, crowded %v: the tree by cache holds %v", members, crowded, got)
			}
			if got := forestOf(domains, crowded, byRank).below(0); !slices.Equal(got, inOrder) {
				t.Fatalf("%d members, crowded %v: the tree by rank holds %v", members, crowded, got)
			}
			gather := forestOf(domains, crowded, func(t *Trees) []int { return t.ForGather })
			for member := range members {
				if got := gather.below(member); !slices.Equal(got, inOrder[member:][:NewTrees(member, domains, crowded).Gathered]) {
					t.Fatalf("%d members, crowded %v: member %d gathers %v", members, crowded, member, got)
				}
			}
		}
	}
}
