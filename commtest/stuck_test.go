package commtest_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/internal/job/stuck"
)

// A loggedTest keeps what is logged.
type loggedTest struct {
	testing.TB
	logs  []string
	onLog func()
}

func (t *loggedTest) Logf(format string, args ...any) {
	t.logs = append(t.logs, fmt.Sprintf(format, args...))
	t.onLog()
}

func hurry(t *testing.T) {
	after := stuck.After
	stuck.After = 40 * time.Millisecond
	t.Cleanup(func() { stuck.After = after })
}

func TestADeadlockIsLoggedAndShownAtOnce(t *testing.T) {
	hurry(t)
	printed, stderr, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer printed.Close()
	defer func(usual *os.File) { os.Stderr = usual }(os.Stderr)
	os.Stderr = stderr
	untilLogged, logged := context.WithCancel(t.Context())
	defer logged()
	test := &loggedTest{TB: t, onLog: logged}
	commtest.Try(test, "AAB", func(_ context.Context, c *comm.Comm) error {
		if c.Rank() == 1 {
			return nil
		}
		return comm.Ssend(untilLogged, c, []byte{1}, 2-c.Rank(), 4)
	})
	stderr.Close()
	want := regexp.MustCompile(`(?s)waited for each other.*0 +Ssend +world +2 +4 .*1 +\(has returned\).*0 -> 2 -> 0.*rank 2: at \S+/stuck_test.go:\d+, in commtest_test.TestADeadlock`)
	if len(test.logs) != 1 || !want.MatchString(test.logs[0]) {
		t.Fatalf("log: %s", test.logs)
	}
	wantPrinted := t.Name() + ": " + test.logs[0] + "\n"
	if testing.Verbose() {
		wantPrinted = ""
	}
	if text, _ := io.ReadAll(printed); string(text) != wantPrinted {
		t.Errorf("printed: %s", text)
	}
}

func TestARankThatWorksDuringItsCollectiveIsNotDeadlocked(t *testing.T) {
	hurry(t)
	test := &loggedTest{TB: t, onLog: func() {}}
	commtest.RunHosts(test, "AB", func(ctx context.Context, c *comm.Comm) error {
		if c.Rank() == 0 {
			if _, err := comm.Recv(ctx, c, []byte{0}, 1, 0); err != nil {
				return err
			}
			return comm.WaitAll(ctx, coll.Ibarrier(c))
		}
		barrier := coll.Ibarrier(c)
		time.Sleep(5 * stuck.After)
		return comm.WaitAll(ctx, comm.Isend(c, []byte{1}, 0, 0), barrier)
	})
	if len(test.logs) > 0 {
		t.Error(test.logs)
	}
}

func TestAJobRunsInASynctestBubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
			if c.Rank() == 0 {
				return comm.Send(ctx, c, []byte{1}, 1, 0)
			}
			_, err := comm.Recv(ctx, c, []byte{0}, 0, 0)
			return err
		})
	})
}
