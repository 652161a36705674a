package hostfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/shmcomm/shmcomm/internal/job"
)

// An Order is a way to deal ranks to hosts.
type Order int

const (
	BySlot  Order = iota // fill each host in turn
	ByNode               // one rank to each host in turn
	ByEntry              // one rank to each entry of the list in turn
)

// A Layout says how to spread ranks over hosts.
type Layout struct {
	Ranks   int // 0 means one for each slot, or with ByEntry for each entry
	PerHost int // if not 0, it replaces the slots of every host that has any
	Order   Order
}

// A turn is a host's place in one round of dealing.
type turn struct{ host, slots int }

// turns lists one round, without the hosts that take no ranks.
func (l *List) turns(layout Layout) (turns []turn) {
	if layout.Order == ByEntry {
		for _, e := range l.entries {
			if e.room.Slots > 0 {
				turns = append(turns, turn{e.position, 1})
			}
		}
		return turns
	}
	for h, host := range l.Hosts {
		if host.Slots > 0 {
			turns = append(turns, turn{h, cmp.Or(layout.PerHost, host.Slots)})
		}
	}
	return turns
}

// Place returns, for each rank, its host's position in l.Hosts. Once every slot
// is taken it goes round again, passing over hosts that are at MaxSlots.
func (l *List) Place(layout Layout) ([]int, error) {
	round := l.turns(layout)
	if len(round) == 0 {
		return nil, errors.New("every host has slots=0, so none can take a rank")
	}
	ranks := layout.Ranks
	if ranks == 0 {
		for _, t := range round {
			ranks += t.slots
		}
	}
	if ranks > job.MaxRanks {
		return nil, fmt.Errorf("%d ranks: a job may have at most %d", ranks, job.MaxRanks)
	}

	placed := make([]int, 0, ranks)
	load := make([]int, len(l.Hosts))
	full := func(t turn) bool {
		limit := l.Hosts[t.host].MaxSlots
		return t.slots == 0 || limit > 0 && load[t.host] == limit
	}
	for len(placed) < ranks {
		open := slices.DeleteFunc(slices.Clone(round), full)
		if len(open) == 0 {
			return nil, fmt.Errorf("%d ranks do not fit: the hosts' max_slots add up to %d", ranks, len(placed))
		}
		for ; len(open) > 0 && len(placed) < ranks; open = slices.DeleteFunc(open, full) {
			for i := range open {
				for t := &open[i]; !full(*t) && len(placed) < ranks; {
					placed = append(placed, t.host)
					t.slots--
					load[t.host]++
					if load[t.host] > job.MaxRanksPerHost {
						return nil, fmt.Errorf("too many ranks for %s: a host may run at most %d", l.Hosts[t.host].Name, job.MaxRanksPerHost)
					}
					if layout.Order == ByNode {
						break
					}
				}
			}
		}
	}
	return placed, nil
}
