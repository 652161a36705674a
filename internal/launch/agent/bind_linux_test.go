package agent

import (
	"fmt"
	"io/fs"
	"testing"
	"testing/fstest"

	"github.com/shmcomm/shmcomm/internal/launch/wire"
	"github.com/shmcomm/shmcomm/internal/sys"
	"github.com/shmcomm/shmcomm/internal/testing/cputest"
)

func TestDivideCPUs(t *testing.T) {
	root, all := cputest.Machine{Sockets: 2, Nodes: 2, Caches: 4, Cores: 8, CPUs: 16}.Files()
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
