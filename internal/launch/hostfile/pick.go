package hostfile

import (
	"cmp"
	"slices"
)

// Picked returns the hosts that a command line means. If a file lists every host
// that was typed, those are picked from it, and keep what only the file says of
// them. Otherwise the files and the typed hosts add up.
func (l *List) Picked() *List {
	inFile, picked := map[int]Host{}, new(List)
	var typed []entry
	for _, e := range l.entries {
		if !e.inFile {
			typed = append(typed, e)
			continue
		}
		sum := inFile[e.position]
		sum.addRoom(e.room)
		inFile[e.position] = sum
	}
	unlisted := func(e entry) bool { _, listed := inFile[e.position]; return !listed }
	if len(typed) == 0 || slices.ContainsFunc(typed, unlisted) {
		return l
	}
	times := map[int]int{}
	for _, e := range typed {
		times[e.position]++
	}
	for _, e := range typed {
		host := l.Hosts[e.position]
		host.Slots, host.MaxSlots = e.room.Slots, e.room.MaxSlots
		if !e.counted && times[e.position] == 1 {
			host.Slots = cmp.Or(inFile[e.position].Slots, 1)
		}
		_ = picked.add(host, entry{}) // l has passed the same checks
	}
	for _, e := range typed {
		host := &picked.Hosts[picked.position[key(l.Hosts[e.position].Name)]]
		host.MaxSlots = cmp.Or(host.MaxSlots, inFile[e.position].MaxSlots)
	}
	return picked
}
