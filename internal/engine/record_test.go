package engine_test

import (
	"os"
	"sync"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/progress"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// ways keeps the way of the last call of each name.
type ways struct{ sync.Map }

func (w *ways) Call(_ time.Time, name, _ string, _, _, _ int, way string) { w.Store(name, way) }
func (w *ways) Waited(int, time.Duration)                                 {}

func TestRecordSaysWhichWayEachMessageCame(t *testing.T) {
	direct := "single copy"
	if probe := pattern(1, 0); sys.ReadProcess(os.Getpid(), probe, sys.Address(probe)) != nil {
		direct = "pipe"
	}
	for _, c := range []struct {
		name, layout string
		singleCopy   bool
		size         int
		want         string
	}{
		{"small", "aa", true, eagerSize, "eager"},
		{"too long for a lane", "aa", true, pipedSize, "eager"},
		{"large", "aa", true, largeSize, direct},
		{"large with no single copy", "aa", false, largeSize, "pipe"},
		{"small between hosts", "ab", true, eagerSize, "eager"},
		{"large between hosts", "ab", true, largeSize, "TCP"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var recorded ways
			ranks := startRanks(t, c.layout, progress.UntimedWaits, func(config *engine.Config) {
				config.SingleCopy, config.Recorder = c.singleCopy, &recorded
			})
			pass(ranks[0], ranks[1], c.size, 0)

			receive := ranks[1].irecv(c.size, 0, 0)
			check(t, ranks[0].send(c.size, 1, 0))
			_, err := wait(receive)
			check(t, err)

			ranks[0].isend(c.size, 1, 0)
			_, err = ranks[1].Probe(t.Context(), 0, 0)
			check(t, err)
			_, err = ranks[1].Sendrecv(t.Context(), message(make([]byte, c.size), 0, 0), message(nil, 0, 0))
			check(t, err)

			for name, want := range map[string]string{"Recv": c.want, "Wait": c.want, "Sendrecv": c.want, "Send": "", "Isend": "", "Irecv": "", "Probe": ""} {
				if got, _ := recorded.Load(name); got != want {
					t.Errorf("the way of %s is %q, want %q", name, got, want)
				}
			}
		})
	}
}
