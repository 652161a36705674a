package commtest_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/hierarchy"
	"github.com/shmcomm/shmcomm/spmd"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A standIn is a test that may fail or be skipped without harm.
type standIn struct {
	testing.TB
	mu       sync.Mutex
	failures []string
	skipped  atomic.Bool
}

func (s *standIn) Helper()                           {}
func (s *standIn) Context() context.Context          { return context.Background() }
func (s *standIn) Skipped() bool                     { return s.skipped.Load() }
func (s *standIn) Fatalf(format string, args ...any) { s.Fatal(fmt.Sprintf(format, args...)) }

func (s *standIn) SkipNow() {
	s.skipped.Store(true)
	runtime.Goexit()
}

func (s *standIn) Fatal(args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = append(s.failures, fmt.Sprint(args...))
	runtime.Goexit()
}

// failuresOf runs a test, and returns all that it reported.
func failuresOf(test func(testing.TB)) string {
	var s standIn
	var running sync.WaitGroup
	running.Go(func() { test(&s) })
	running.Wait()
	return strings.Join(s.failures, "\n")
}

func TestLayoutDecidesWhoSharesAHost(t *testing.T) {
	for layout, want := range map[string][]int{"A": {1}, "AAA": {3, 3, 3}, "AABAC": {3, 3, 1, 3, 1}, "äöä": {2, 1, 2}} {
		got := make([]int, len(want))
		commtest.RunHosts(t, layout, func(ctx context.Context, c *comm.Comm) error {
			levels, err := hierarchy.Split(ctx, c)
			if err == nil {
				got[c.Rank()] = levels.Within.Size()
			}
			return err
		})
		if !slices.Equal(got, want) {
			t.Errorf("%s: the ranks have %v on their hosts; want %v", layout, got, want)
		}
	}
}

func TestOneRanksFailureEndsTheRestAndIsAloneReported(t *testing.T) {
	for _, test := range []struct {
		name, want string
		fail       func(testing.TB) error
	}{
		{"error", "rank 2: no input", func(testing.TB) error { return errors.New("no input") }},
		{"panic", "rank 2: panic: out of range", func(testing.TB) error { panic("out of range") }},
		{"fatal", "wrong sum", func(t testing.TB) error { t.Fatal("wrong sum"); return nil }},
		{"skip", "", func(t testing.TB) error { t.SkipNow(); return nil }},
	} {
		for _, layout := range []string{"AAAA", "ABAB", "ABCD"} {
			t.Run(test.name+"/"+layout, func(t *testing.T) {
				var ended atomic.Int32
				report := failuresOf(func(t testing.TB) {
					commtest.RunHosts(t, layout, func(ctx context.Context, c *comm.Comm) (err error) {
						defer ended.Add(1)
						switch c.Rank() {
						case 0:
							err = coll.Barrier(ctx, c)
						case 1:
							_, _, err = comm.RecvValue[int](ctx, c, 3, 0)
						case 2:
							err = test.fail(t)
						case 3:
							<-ctx.Done()
							err = ctx.Err()
						}
						return err
					})
				})
				followers := slices.ContainsFunc([]string{"rank 0:", "rank 1:", "rank 3:"}, func(s string) bool { return strings.Contains(report, s) })
				if !strings.Contains(report, test.want) || test.want == "" && report != "" || followers || ended.Load() != 4 {
					t.Errorf("%d ranks ended; want 4, and only %q in the report:\n%s", ended.Load(), test.want, report)
				}
			})
		}
	}
}

func TestJobThatGoesWrongFailsTheTest(t *testing.T) {
	for want, f := range map[string]func(context.Context, *comm.Comm) error{
		"rank 1 has left": func(ctx context.Context, c *comm.Comm) error {
			if c.Rank() == 1 {
				return nil
			}
			return coll.Barrier(ctx, c)
		},
		"gave up": func(_ context.Context, c *comm.Comm) error {
			if c.Rank() == 1 {
				c.Abort(errors.New("gave up"))
			}
			return nil
		},
	} {
		if report := failuresOf(func(t testing.TB) { commtest.Run(t, 2, f) }); !strings.Contains(report, want) {
			t.Errorf("the report is %q; want %q in it", report, want)
		}
	}
}

func TestImpossibleJobIsRefused(t *testing.T) {
	for i, start := range []func(testing.TB){
		func(t testing.TB) { commtest.Run(t, 0, nil) },
		func(t testing.TB) { commtest.Run(t, -1, nil) },
		func(t testing.TB) { commtest.Run(t, 1<<30, nil) },
		func(t testing.TB) { commtest.RunHosts(t, "", nil) },
	} {
		if report := failuresOf(start); !strings.Contains(report, "from 1 to") {
			t.Errorf("job %d: the report is %q; want the limits", i, report)
		}
	}
}

func TestAnAgreedFailureIsReportedOnce(t *testing.T) {
	failOn := func(c *comm.Comm) error {
		if c.Rank() == 1 {
			return errors.New("no input")
		}
		return nil
	}
	for want, f := range map[string]func(context.Context, *comm.Comm) error{
		"rank 1: no input": func(ctx context.Context, c *comm.Comm) error { return spmd.Agree(ctx, c, failOn(c)) },
		"rank 1: loading: no input": func(ctx context.Context, c *comm.Comm) error {
			return fmt.Errorf("loading: %w", spmd.Agree(ctx, c, failOn(c)))
		},
		"rank 0: giving up: rank 1 failed: no input": func(ctx context.Context, c *comm.Comm) error { // its owner keeps it to itself
			if err := spmd.Agree(ctx, c, failOn(c)); c.Rank() == 0 {
				return fmt.Errorf("giving up: %w", err)
			}
			return nil
		},
		"rank 1: hierarchy.Share: no input": func(ctx context.Context, c *comm.Comm) error {
			_, err := hierarchy.Share(ctx, c, 1, func([]int) error { return failOn(c) })
			return err
		},
	} {
		together := func(ctx context.Context, c *comm.Comm) error {
			defer coll.Barrier(ctx, c) // so that no abort finds a rank still agreeing
			return f(ctx, c)
		}
		if got := failuresOf(func(t testing.TB) { commtest.RunHosts(t, "ABBA", together) }); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestARankThatLeftIsReportedWithTheLikelyMistake(t *testing.T) {
	for want, f := range map[string]func(context.Context, *comm.Comm) error{
		"rank 1: comm.Recv: rank 0 has left; this receive is for tag 7, and 3 × float64 from rank 0 with tag 8 on world lies unreceived": func(ctx context.Context, c *comm.Comm) error {
			if c.Rank() == 0 {
				return comm.Send(ctx, c, make([]float64, 3), 1, 8)
			}
			_, err := comm.Recv(ctx, c, make([]float64, 3), 0, 7)
			return err
		},
		"rank 1: coll.Barrier: rank 0 has left without making collective 2 of world, which every rank must make": func(ctx context.Context, c *comm.Comm) error {
			if err := coll.Barrier(ctx, c); err != nil || c.Rank() == 0 {
				return err
			}
			return coll.Barrier(ctx, c)
		},
	} {
		for _, layout := range []string{"AA", "AB"} {
			if got := failuresOf(func(t testing.TB) { commtest.RunHosts(t, layout, f) }); got != want {
				t.Errorf("%s: got %q, want %q", layout, got, want)
			}
		}
	}
}

func TestRanksThatFailAlikeAreReportedTogether(t *testing.T) {
	got := failuresOf(func(t testing.TB) {
		commtest.Run(t, 4, func(_ context.Context, c *comm.Comm) error { return fmt.Errorf("no input %d", c.Rank()/3) })
	})
	if want := "ranks 0-2: no input 0\nrank 3: no input 1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
