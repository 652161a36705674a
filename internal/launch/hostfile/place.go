package hostfile

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shmcomm/shmcomm/internal/job"
)

// A Layout says how to spread ranks over hosts.
type Layout struct {
	Ranks   int  // 0 means one for each slot
	PerHost int  // if not 0, it replaces every host's slots
	ByNode  bool // deal one rank at a time, rather than fill each host in turn
}

// Place returns, for each rank, its host's position in hosts. Once every slot
// is taken it goes round again, passing over hosts that are at MaxSlots.
func Place(hosts []Host, layout Layout) ([]int, error) {
	slots := func(h int) int { return cmp.Or(layout.PerHost, hosts[h].Slots) }
	ranks := layout.Ranks
	if ranks == 0 {
		for h := range hosts {
			ranks += slots(h)
		}
	}
	if ranks > job.MaxRanks {
		return nil, fmt.Errorf("%d ranks: a job may have at most %d", ranks, job.MaxRanks)
	}

	placed := make([]int, 0, ranks)
	load := make([]int, len(hosts))
	for round := 1; len(placed) < ranks; round++ {
		full := func(h int) bool {
			return load[h] == round*slots(h) || hosts[h].MaxSlots > 0 && load[h] == hosts[h].MaxSlots
		}
		var open []int
		for h := range hosts {
			if !full(h) {
				open = append(open, h)
			}
		}
		if len(open) == 0 {
			return nil, fmt.Errorf("%d ranks do not fit: the hosts' max_slots add up to %d", ranks, len(placed))
		}
		for ; len(open) > 0 && len(placed) < ranks; open = slices.DeleteFunc(open, full) {
			for _, h := range open {
				for !full(h) && len(placed) < ranks {
					placed = append(placed, h)
					load[h]++
					if load[h] > job.MaxRanksPerHost {
						return nil, fmt.Errorf("too many ranks for %s: a host may run at most %d", hosts[h].Name, job.MaxRanksPerHost)
					}
					if layout.ByNode {
						break
					}
				}
			}
		}
	}
	return placed, nil
}
