package launch

import (
	"testing"
	"testing/fstest"

	"github.com/shmcomm/shmcomm/internal/testing/cputest"
)

func TestInfoShowsTheDomainsOfBinding(t *testing.T) {
	oneSocket, all := cputest.Machine{Sockets: 1, Nodes: 2, Caches: 4, Cores: 16, CPUs: 32}.Files()
	twoSockets, _ := cputest.Machine{Sockets: 2, Nodes: 2, Caches: 2, Cores: 8, CPUs: 16}.Files()
	for _, c := range []struct{ got, want string }{
		{describeDomains(oneSocket, all), `cores        16
L3 caches    4: [0-3,16-19] [4-7,20-23] [8-11,24-27] [12-15,28-31]
NUMA nodes   2: [0-7,16-23] [8-15,24-31]
sockets      1: [0-31]
`},
		{describeDomains(twoSockets, []int{0, 1, 2, 8}), `cores        3
L3 caches    2: [0,2,8] [1]
NUMA nodes   2: [0,2,8] [1]
sockets      2: [0,2,8] [1]
`},
		{describeDomains(fstest.MapFS{}, []int{4, 5}), `cores        2
L3 caches    1: [4-5]
NUMA nodes   1: [4-5]
sockets      1: [4-5]
`},
	} {
		if c.got != c.want {
			t.Errorf("got\n%swant\n%s", c.got, c.want)
		}
	}
}
