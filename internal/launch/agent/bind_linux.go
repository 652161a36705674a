package agent

import (
	"fmt"
	"io/fs"
	"slices"

	"github.com/shmcomm/shmcomm/internal/launch/wire"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// divideCPUs returns the CPUs of each of a machine's ranks, by seat. root is the
// file system's root.
func divideCPUs(root fs.FS, allowed []int, b wire.Binding, ranks int) ([][]int, error) {
	seats := make([][]int, ranks)
	if b.To != sys.Core {
		// Ranks with near numbers tend to talk most, so they share a domain.
		domains := b.To.Group(root, allowed)
		for seat := range seats {
			seats[seat] = domains[seat*len(domains)/ranks]
		}
		return seats, nil
	}
	if b.CPUs > len(allowed) {
		return nil, fmt.Errorf("-cpus-per-rank %d: shmrun may use only %d CPUs here", b.CPUs, len(allowed))
	}
	if b.CPUs > 1 { // keep a rank's CPUs near each other, however they are numbered
		allowed = slices.Concat(sys.L3.Group(root, slices.Concat(sys.Socket.Group(root, allowed)...))...)
	}
	cores := sys.Core.Group(root, allowed)
	order := coresFirst(cores)
	if b.CPUs > 1 && ranks*b.CPUs > len(cores) { // if cores must be shared, then within a rank
		order = slices.Concat(cores...)
	}
	for seat := range seats {
		for i := range b.CPUs {
			seats[seat] = append(seats[seat], order[(seat*b.CPUs+i)%len(order)])
		}
	}
	return seats, nil
}

// coresFirst lists every core's first thread, then every core's second, and so on.
func coresFirst(cores [][]int) (order []int) {
	for thread := 0; ; thread++ {
		before := len(order)
		for _, core := range cores {
			if thread < len(core) {
				order = append(order, core[thread])
			}
		}
		if len(order) == before {
			return order
		}
	}
}
