package agent

import (
	"fmt"
	"io/fs"
	"testing"
	"testing/fstest"

	"github.com/shmcomm/shmcomm/internal/launch/wire"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// machine has 8 cores, whose numbers alternate between 2 sockets. Each socket is a
// NUMA node with 2 caches. CPU n+8 is the second thread of CPU n.
func machine() (root fstest.MapFS, cpus []int) {
	root = fstest.MapFS{}
	for cpu := range 16 {
		core := cpu % 8
		for name, value := range map[string]int{
			"topology/thread_siblings_list": core,
			"topology/physical_package_id":  core % 2,
			"cache/index3/shared_cpu_list":  core%2 + core/4*2,
			fmt.Sprint("node", core%2):      0,
		} {
			root[fmt.Sprintf("sys/devices/system/cpu/cpu%d/%s", cpu, name)] = &fstest.MapFile{Data: fmt.Appendln(nil, value)}
		}
		cpus = append(cpus, cpu)
	}
	return root, cpus
}

func TestDivideCPUs(t *testing.T) {
	root, all := machine()
	for _, c := range []struct {
		root        fs.FS
		allowed     []int
		to          sys.Domain
		cpus, ranks int
		want        string
	}{
		{root, []int{0, 8, 1, 9}, sys.Core, 1, 5, "[[0] [1] [8] [9] [0]]"},
		{root, all, sys.Core, 2, 4, "[[0 2] [4 6] [1 3] [5 7]]"},
		{root, all, sys.Core, 4, 4, "[[0 8 2 10] [4 12 6 14] [1 9 3 11] [5 13 7 15]]"},
		{root, all[:8], sys.Socket, 0, 4, "[[0 2 4 6] [0 2 4 6] [1 3 5 7] [1 3 5 7]]"},
		{root, all[:4], sys.NUMA, 0, 2, "[[0 2] [1 3]]"},
		{root, all[:8], sys.L3, 0, 4, "[[0 2] [1 3] [4 6] [5 7]]"},
		{fstest.MapFS{}, all[:2], sys.L3, 0, 2, "[[0 1] [0 1]]"},
		{fstest.MapFS{}, all[:4], sys.Core, 2, 2, "[[0 1] [2 3]]"},
	} {
		got, err := divideCPUs(c.root, c.allowed, wire.Binding{To: c.to, CPUs: c.cpus}, c.ranks)
		if err != nil || fmt.Sprint(got) != c.want {
			t.Errorf("%d ranks bound to %s (%d): got %v, %v; want %s", c.ranks, c.to, c.cpus, got, err, c.want)
		}
	}
}
