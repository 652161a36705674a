// Package cputest invents machines, as Linux would describe their CPUs.
package cputest

import (
	"fmt"
	"testing/fstest"
)

// A Machine has so many of each thing in all. Its cores' numbers alternate between
// the sockets, and every core's first thread is numbered before any second one.
type Machine struct{ Sockets, Nodes, Caches, Cores, CPUs int }

// Files returns the root of the machine's file system, and its CPUs.
func (m Machine) Files() (root fstest.MapFS, cpus []int) {
	root = fstest.MapFS{}
	for cpu := range m.CPUs {
		core := cpu % m.Cores
		socket := core % m.Sockets
		place := socket*m.Cores/m.Sockets + core/m.Sockets
		for name, value := range map[string]int{
			"topology/thread_siblings_list":           core,
			"topology/physical_package_id":            socket,
			"cache/index3/shared_cpu_list":            place * m.Caches / m.Cores,
			fmt.Sprint("node", place*m.Nodes/m.Cores): 0,
		} {
			root[fmt.Sprintf("sys/devices/system/cpu/cpu%d/%s", cpu, name)] = &fstest.MapFile{Data: fmt.Appendln(nil, value)}
		}
		cpus = append(cpus, cpu)
	}
	return root, cpus
}
