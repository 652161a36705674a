package commtest_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/internal/job/stuck"
)

// A lateTest keeps what is logged, and is almost out of time.
type lateTest struct {
	testing.TB
	logs   []string
	failed bool
}

func (t *lateTest) Deadline() (time.Time, bool) { return time.Now(), true }
func (t *lateTest) Logf(format string, args ...any) {
	t.logs = append(t.logs, fmt.Sprintf(format, args...))
}
func (t *lateTest) Error(...any) { t.failed = true }

func TestADeadlockGoesToTheLogAndFailsBeforeTimeRunsOut(t *testing.T) {
	after := stuck.After
	stuck.After = 40 * time.Millisecond
	defer func() { stuck.After = after }()
	late := &lateTest{TB: t}
	errs := commtest.Try(late, "AAB", func(ctx context.Context, c *comm.Comm) error {
		if c.Rank() == 1 {
			return nil
		}
		return comm.Ssend(ctx, c, []byte{1}, 2-c.Rank(), 4)
	})
	want := regexp.MustCompile(`(?s)waited for each other.*0 +Ssend +world +2 +4 .*1 +\(has returned\).*0 -> 2 -> 0.*rank 2: at \S+/stuck_test.go:\d+, in commtest_test.TestADeadlock`)
	if len(late.logs) != 1 || !want.MatchString(late.logs[0]) || !late.failed || !errors.Is(errors.Join(errs...), context.Canceled) {
		t.Errorf("failed: %v; errors: %v; log: %s", late.failed, errs, late.logs)
	}
}
