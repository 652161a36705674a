package boot

import (
	"fmt"
	"os"
	"time"

	"github.com/shmcomm/shmcomm/internal/job"
)

// A slowNotice keeps a start-up that waits for long from looking like a hang.
type slowNotice struct {
	after time.Duration
	say   func(line string)
}

var defaultSlowNotice = slowNotice{job.SlowStart, func(line string) { fmt.Fprintln(os.Stderr, line) }}

// sayIfSlow says once whom this rank waits for, unless done is called in time.
// awaited runs on another goroutine, and may return "" for nobody.
func (j *joiner) sayIfSlow(awaited func() string) (done func() bool) {
	return time.AfterFunc(j.slow.after, func() {
		if whom := awaited(); whom != "" {
			j.slow.say(fmt.Sprintf("shmcomm: rank %d of %d has waited %v for %s; it gives up after %v (%s)",
				j.rank, j.size, j.slow.after, whom, j.joinTimeout, job.EnvJoinTimeout))
		}
	}).Stop
}
