package commtest

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/job/stuck"
)

// watch logs what the ranks are doing, once, if they deadlock. The context is for the job.
//
// A test that runs out of time loses its log. So a job that is still deadlocked
// shortly before then has its context ended, and fails in the ordinary way.
func watch(t testing.TB, ranks *inprocess.Watch) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(t.Context())
	var deadline time.Time
	if limited, ok := t.(interface{ Deadline() (time.Time, bool) }); ok {
		deadline, _ = limited.Deadline()
	}
	looks, margin := stuck.Looks(), stuck.After/2
	var watching sync.WaitGroup
	watching.Go(func() {
		for logged := false; ; {
			select {
			case <-ctx.Done():
				return
			case <-looks.C:
			}
			if !ranks.Look() {
				continue
			}
			if !logged {
				logged = true
				t.Logf("%s\n%s", stuck.Notice(), ranks.Table())
			}
			if !deadline.IsZero() && time.Until(deadline) < margin {
				t.Error(errDeadlocked)
				cancel(errDeadlocked)
			}
		}
	})
	return ctx, func() {
		cancel(nil)
		looks.Stop()
		watching.Wait()
	}
}

var errDeadlocked = errors.New("the ranks are still waiting for each other, and the test is almost out of time")
