package sys

import (
	"fmt"
	"slices"
	"testing"
	"testing/fstest"
)

func TestProcessesConfinedToOneCacheShareItsNumber(t *testing.T) {
	root := fstest.MapFS{}
	for cpu, sharers := range []string{"0,2\n", "1,3\n", "0,2\n", "1,3\n"} {
		root[fmt.Sprintf("sys/devices/system/cpu/cpu%d/cache/index3/shared_cpu_list", cpu)] = &fstest.MapFile{Data: []byte(sharers)}
	}
	got := caches(root, [][]int{{0}, {1}, {2}, {1, 3}, {0, 1}, {7}, nil})
	if want := []int{1, 2, 1, 2, 0, 0, 0}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
