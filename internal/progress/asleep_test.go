package progress

import (
	"context"
	"runtime"
	"testing"

	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// An idleEngine never has work.
type idleEngine struct{}

func (idleEngine) PassLocked(bool) bool { return false }
func (idleEngine) CopyLocked() bool     { return false }
func (idleEngine) CanCopyLocked() bool  { return false }
func (idleEngine) WantRoomLocked()      {}
func (idleEngine) DueLocked() Urgency   { return Never }

func TestParkedRankIsNotAwake(t *testing.T) {
	const ranks, laneBytes = 2, 64 << 10
	for name, wake := range map[string]func(*Loop, context.CancelFunc){
		"broadcast": func(l *Loop, _ context.CancelFunc) { l.BroadcastLocked() },
		"cancel":    func(_ *Loop, cancel context.CancelFunc) { cancel() },
	} {
		t.Run(name, func(t *testing.T) {
			host := hostmem.Attach(hostmem.Config{Size: ranks, Segment: sys.Aligned(hostmem.Size(ranks, laneBytes)), LaneBytes: laneBytes})
			l := new(Loop)
			l.Start(Config{Engine: idleEngine{}, Host: host, Timing: UntimedWaits, Crowded: true, CPUs: 1})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			finished, result := false, make(chan error, 1)
			go func() {
				l.Lock()
				defer l.Unlock()
				result <- l.WaitLocked(ctx, &Place{Broad: true}, &Cond{Holds: func() bool { return finished }})
			}()
			for l.Lock(); l.parked == 0; l.Lock() {
				l.Unlock()
				runtime.Gosched()
			}
			if awake := host.Awake(); awake != ranks-1 {
				t.Errorf("%d of %d ranks are awake while one is parked", awake, ranks)
			}
			finished = true
			wake(l, cancel)
			l.Unlock()
			if err := <-result; err != nil {
				t.Error(err)
			}
			if awake := host.Awake(); awake != ranks {
				t.Errorf("%d of %d ranks are awake after it has woken", awake, ranks)
			}
			l.Lock()
			defer l.Unlock()
			l.StopLocked()
		})
	}
}
