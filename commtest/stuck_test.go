package commtest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/job/stuck"
	"github.com/shmcomm/shmcomm/spmd"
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
	commtest.Try(test, "AAB", func(ctx context.Context, c *comm.Comm) error {
		if c.Rank() == 1 {
			return nil
		}
		_, _ = comm.Recv(ctx, c, []byte{0}, 1, 0) // it fails once rank 1 has returned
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

// These count the calls of idle.
var idlesBegun, idlesEnded atomic.Int32

const lookEvery = 10 * time.Millisecond

// idle waits as a deadlocked goroutine might, until well after a table would be due.
func idle(wait func(time.Duration)) {
	idlesBegun.Add(1)
	defer idlesEnded.Add(1)
	wait(20 * lookEvery)
}

func asleep()     { idle(time.Sleep) }
func onAChannel() { idle(func(d time.Duration) { <-time.After(d) }) }

func inASelect(ctx context.Context) {
	idle(func(d time.Duration) {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	})
}

// wantNoTable fails if one comes of a look throughout which a goroutine idles. Of any other it says
// nothing, since in a hurry a message that is held up on a busy machine passes for a deadlock.
// It does the looking itself, because the log does not tell when a look began.
func wantNoTable(t *testing.T, layout string, f func(context.Context, *comm.Comm) error) {
	t.Helper()
	var ranks inprocess.Watch
	watched := ranks.Over(func(ctx context.Context, c *collective.Comm) error { return f(ctx, (*comm.Comm)(c)) })
	running, stop := context.WithCancel(t.Context())
	var looking sync.WaitGroup
	defer looking.Wait()
	defer stop()
	looking.Go(func() {
		for ; running.Err() == nil; time.Sleep(lookEvery) {
			begun := idlesBegun.Load()
			if table, deadlocked := ranks.Look(); deadlocked && idlesEnded.Load() < begun {
				t.Error(table)
				return
			}
		}
	})
	errs := commtest.Try(t, layout, func(ctx context.Context, c *comm.Comm) error { return watched(ctx, (*collective.Comm)(c)) })
	if err := errors.Join(errs...); err != nil {
		t.Error(err)
	}
}

func TestARankThatWorksDuringItsCollectiveIsNotDeadlocked(t *testing.T) {
	wantNoTable(t, "AB", func(ctx context.Context, c *comm.Comm) error {
		if c.Rank() == 0 {
			if _, err := comm.Recv(ctx, c, []byte{0}, 1, 0); err != nil {
				return err
			}
			return comm.WaitAll(ctx, coll.Ibarrier(c))
		}
		barrier := coll.Ibarrier(c)
		asleep()
		return comm.WaitAll(ctx, comm.Isend(c, []byte{1}, 0, 0), barrier)
	})
}

func TestWaitingForTheProgramsOwnCodeIsNoDeadlock(t *testing.T) {
	pool := func(done func(int, spmd.Result[int]), task func(context.Context)) func(context.Context, *comm.Comm) error {
		return func(ctx context.Context, c *comm.Comm) error {
			_, err := spmd.Pool[int, int]{Done: done}.Map(ctx, c, []int{0}, func(ctx context.Context, _ int) (int, error) {
				task(ctx)
				return 0, nil
			})
			return err
		}
	}
	for name, f := range map[string]func(context.Context, *comm.Comm) error{
		"a task in a select":  pool(nil, inASelect),
		"a task on a channel": pool(nil, func(context.Context) { onAChannel() }),
		"a pool's Done":       pool(func(int, spmd.Result[int]) { onAChannel() }, func(context.Context) {}),
		"a collective behind Start": func(ctx context.Context, c *comm.Comm) error {
			request := coll.Start(c, func(context.Context, *comm.Comm) error { onAChannel(); return nil })
			_, _, err := request.Test() // so that another goroutine runs it
			return errors.Join(err, coll.Barrier(ctx, c), comm.WaitAll(ctx, request))
		},
		"WaitAny for Start": func(ctx context.Context, c *comm.Comm) error {
			_, _, err := comm.WaitAny(ctx, coll.Start(c, func(ctx context.Context, _ *comm.Comm) error { inASelect(ctx); return nil }))
			return err
		},
	} {
		t.Run(name, func(t *testing.T) { wantNoTable(t, "AA", f) })
	}
}

// Rank 0 listens for the others, who wait for its orders, while it waits for the outside world.
func TestAnIdleServiceIsNoDeadlock(t *testing.T) {
	for name, serve := range map[string]func(context.Context){
		"in a select":  inASelect,
		"on a channel": func(context.Context) { onAChannel() },
		"in a group of goroutines": func(context.Context) {
			var servers sync.WaitGroup
			servers.Go(onAChannel)
			servers.Wait()
		},
	} {
		t.Run(name, func(t *testing.T) {
			wantNoTable(t, "AAB", func(ctx context.Context, c *comm.Comm) error {
				if c.Rank() != 0 {
					return errors.Join(coll.Barrier(ctx, c), comm.Send(ctx, c, []byte{0}, 0, 0))
				}
				heard := make(chan error)
				for range c.Size() - 1 {
					go func() {
						_, err := comm.Recv(ctx, c, []byte{0}, comm.AnySource, 0)
						heard <- err
					}()
				}
				serve(ctx)
				return errors.Join(coll.Barrier(ctx, c), <-heard, <-heard)
			})
		})
	}
}

// nextLine is a pattern for the line after its call.
func nextLine() string {
	_, _, line, _ := runtime.Caller(1)
	return fmt.Sprintf(`\S+/stuck_test.go:%d, in `, line+1)
}

func TestTheTableGivesTheProgramsLine(t *testing.T) {
	hurry(t)
	// Each hangs until ctx ends, after it has said what the table must have.
	for name, hang := range map[string]func(ctx context.Context, c *comm.Comm, want *string){
		"a pool's task": func(ctx context.Context, c *comm.Comm, want *string) {
			_, _ = spmd.Map(ctx, c, []int{0}, func(ctx context.Context, _ int) (int, error) {
				*want = `waiting\n0 +Recv +world .*\na cycle.*\nrank 0: at ` + nextLine()
				_, err := comm.Recv(ctx, c, []byte{0}, 0, 0)
				return 0, err
			})
		},
		"the function of Start": func(ctx context.Context, c *comm.Comm, want *string) {
			_, _ = coll.Start(c, func(_ context.Context, c *comm.Comm) error {
				*want = "; and " + nextLine()
				_, err := comm.Recv(ctx, c, []byte{0}, 0, 0)
				return err
			}).Wait(ctx)
		},
		"a goroutine of that function, on the outer communicator": func(ctx context.Context, c *comm.Comm, want *string) {
			_, _ = coll.Start(c, func(context.Context, *comm.Comm) error {
				var calls sync.WaitGroup
				*want = `(?s)0 +a collective behind coll.Start +world .*; and ` + nextLine()
				calls.Go(func() { _ = coll.Barrier(ctx, c) })
				calls.Wait()
				return nil
			}).Wait(ctx)
		},
		"a goroutine with no function of the program's": func(ctx context.Context, c *comm.Comm, want *string) {
			var over sync.WaitGroup
			over.Add(1)
			context.AfterFunc(ctx, over.Done)
			*want = "; and " + nextLine()
			go comm.Recv(ctx, c, []byte{0}, 0, 0)
			over.Wait()
		},
	} {
		untilLogged, logged := context.WithTimeout(t.Context(), time.Minute)
		test, want := &loggedTest{TB: t, onLog: logged}, ""
		commtest.Try(test, "A", func(_ context.Context, c *comm.Comm) error {
			hang(untilLogged, c, &want)
			return nil
		})
		if len(test.logs) != 1 || !regexp.MustCompile(want).MatchString(test.logs[0]) {
			t.Errorf("%s: nothing matches %s in %s", name, want, test.logs)
		}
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
