package cores

import (
	"cmp"
	"io/fs"
	"slices"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// cpu says where a CPU lies. Its domains are counted from 0, in the order of shmrun info.
type cpu struct {
	Number int `json:"cpu"`
	Core   int `json:"core"`
	L3     int `json:"l3"`
	NUMA   int `json:"numa"`
	Socket int `json:"socket"`
}

// locate puts near CPUs side by side, however they are numbered. root is the file system's root.
func locate(root fs.FS, numbers []int) []cpu {
	within := func(d sys.Domain) map[int]int {
		index := map[int]int{}
		for i, group := range d.Group(root, numbers) {
			for _, n := range group {
				index[n] = i
			}
		}
		return index
	}
	core, l3, numa, socket := within(sys.Core), within(sys.L3), within(sys.NUMA), within(sys.Socket)
	var cpus []cpu
	for _, n := range numbers {
		cpus = append(cpus, cpu{n, core[n], l3[n], numa[n], socket[n]})
	}
	slices.SortStableFunc(cpus, func(a, b cpu) int {
		return cmp.Or(a.Socket-b.Socket, a.NUMA-b.NUMA, a.L3-b.L3, a.Core-b.Core)
	})
	return cpus
}

// relations are what may lie between two CPUs, nearest first.
var relations = []string{sameCore, sameCache, otherCache, otherNode, otherSocket}

const (
	sameCore    = "same core"
	sameCache   = "same L3"
	otherCache  = "other L3"
	otherNode   = "other NUMA node"
	otherSocket = "other socket"
)

func (a cpu) relation(b cpu) string {
	switch {
	case a.Socket != b.Socket:
		return otherSocket
	case a.NUMA != b.NUMA:
		return otherNode
	case a.L3 != b.L3:
		return otherCache
	case a.Core != b.Core:
		return sameCache
	}
	return sameCore
}
