package output

import (
	"testing"
	"testing/fstest"
	"time"
)

func TestOthersTimeLeavesOutOurOwnAndInterrupts(t *testing.T) {
	root := fstest.MapFS{
		"proc/stat":      {Data: []byte("cpu  1000 200 300 99999 77 55 66 40 0 0\ncpu0 1 2 3 4 5 6 7 8 0 0\n")},
		"proc/self/stat": {Data: []byte("42 (a) b) S 1 42 42 0 -1 4194304 9 9 9 9 10 20 400 100 20 0 5\n")},
	}
	if got, want := othersTime(root), (1540-530)*tick; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := othersTime(fstest.MapFS{}); got != 0 {
		t.Errorf("with no /proc: %v", got)
	}
}

func TestOnlyASizeableShareIsBusy(t *testing.T) {
	for _, c := range []struct {
		others, elapsed time.Duration
		want            Busy
	}{
		{3 * time.Second, 2 * time.Second, 1.5},
		{time.Second, 10 * time.Second, 0},
		{2 * tick, tick, 0},
		{-tick, time.Second, 0},
	} {
		if got := busy(c.others, c.elapsed); got != c.want {
			t.Errorf("%v in %v: got %v, want %v", c.others, c.elapsed, got, c.want)
		}
	}
}
