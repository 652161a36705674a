package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/job/stuck"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
	"github.com/shmcomm/shmcomm/rma"
	"github.com/shmcomm/shmcomm/spmd"
)

// impatiently is comm.Main for ranks that soon take themselves to be still.
func impatiently(run func(context.Context, *comm.Comm) error) func() {
	return func() {
		stuck.After, stuck.IdleCPU = 400*time.Millisecond, 10*time.Millisecond
		comm.Main(run)
	}
}

func init() {
	programs["both-send"] = impatiently(bothSend)
	programs["stuck-at-first"] = impatiently(func(ctx context.Context, c *comm.Comm) error {
		if os.Getenv("SHMCOMM_ATTEMPT") == "0" {
			return bothSend(ctx, c)
		}
		return nil
	})
	programs["on-a-mutex"] = impatiently(onAMutex)
	programs["deferred-close"] = impatiently(deferredClose)
	programs["forgotten-start"] = impatiently(func(_ context.Context, c *comm.Comm) error {
		coll.Start(c, func(context.Context, *comm.Comm) error { panic("jam") })
		return nil
	})
	programs["slow-task"] = impatiently(func(ctx context.Context, c *comm.Comm) error {
		_, err := spmd.Pool[int, int]{}.Map(ctx, c, []int{0}, func(ctx context.Context, _ int) (int, error) {
			select {
			case <-ctx.Done():
			case <-time.After(3 * time.Second): // the dealer's first second, After, and shmrun's wait for answers
			}
			return 0, nil
		})
		return err
	})
	// Every rank has a listener, and the rest wait for rank 0 while it computes.
	programs["only-slow"] = impatiently(func(ctx context.Context, c *comm.Comm) error {
		go comm.RecvValue[int](ctx, c, comm.AnySource, 0)
		for start := time.Now(); c.Rank() == 0 && time.Since(start) < 2*time.Second; {
		}
		return coll.Barrier(ctx, c)
	})
}

func bothSend(ctx context.Context, c *comm.Comm) error {
	fmt.Printf("rank %d is pid %d\n", c.Rank(), os.Getpid())
	return comm.Send(ctx, c, make([]float64, 1<<17), 1-c.Rank(), 7)
}

func deferredClose(ctx context.Context, c *comm.Comm) error {
	w, err := rma.New[int](ctx, c, 1)
	if err != nil {
		return err
	}
	defer w.Close(ctx)
	switch {
	case c.Rank() == 1:
		return errors.New("out of paper")
	case os.Args[1] == "Sync":
		return w.Sync(ctx)
	}
	return coll.Barrier(ctx, c)
}

func onAMutex(ctx context.Context, c *comm.Comm) error {
	if c.Rank() == 0 {
		var mu sync.Mutex
		mu.Lock()
		defer mu.Unlock()
		for tag := 8; tag < 13; tag++ {
			if err := comm.Send(ctx, c, []int32{1, 2}, 1, tag); err != nil {
				return err
			}
		}
		fmt.Println("sent")
		mu.Lock()
	}
	_, err := comm.Recv(ctx, c, make([]int32, 2), 0, 7)
	return err
}

func wantMatches(t *testing.T, result jobtest.Result, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(result.Stderr) {
			t.Errorf("nothing matches %s\n%v", pattern, result)
		}
	}
}

func TestADeadlockExplainsItselfOnceAndIsLeftRunning(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		const notice = "ranks have waited for each other"
		job := jobtest.Command(t, append(where, "-n", "2", "-iface", "lo", jobtest.Self(), "both-send")...).Start()
		job.Await("rank 1 (pid", 1)
		job.Signal(os.Interrupt)
		result := job.Wait()
		result.Ended(t, 130, notice, "0 -> 1 -> 0", "rank 0 has not received 131072 × float64 from rank 1 with tag 7 on world")
		pid := regexp.MustCompile(`rank 1 is pid (\d+)`).FindStringSubmatch(result.Stdout)[1]
		wantMatches(t, result, `0 +Send +world +1 +7 `, `rank 1 \(pid `+pid+` on \S+\): at \S+/stuck_test.go:\d+, in \w+.bothSend\n`)
		if strings.Count(result.Stderr, notice) != 1 {
			t.Error(result)
		}
	})
}

func TestAJobThatStaysStuckFailsAndIsRestarted(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		result := jobtest.Run(t, append(where, "-map-by", "node", "-n", "2", "-iface", "lo", "-stuck", "10ms", "-restarts", "1", jobtest.Self(), "stuck-at-first")...)
		result.Ended(t, 0)
		wantMatches(t, result, `(?s)left running for 10ms more.*the job is stuck.*0 -> 1 -> 0.*restart 1 of 1`)
	})
}

func TestTheTableShowsARankOnAMutexAndMessagesWithTheWrongTag(t *testing.T) {
	t.Parallel()
	job := jobtest.Command(t, "-n", "2", jobtest.Self(), "on-a-mutex").Start()
	job.Await("sent", 1)
	// Only the table shows when both ranks have come to rest.
	want := regexp.MustCompile(`rank 1 has not received 2 × int32 from rank 0 with tag 8 on world\n(.*\n){2} +rank 1 has not received 2 more\n` +
		` +rank 0 \(pid .*stuck_test.go:\d+, in \w+.onAMutex \(sync.Mutex.Lock\)\n +rank 1 \(pid .*in \w+.onAMutex\n`)
	asked := 0
	job.Until("a table that matches "+want.String(), func() bool {
		job.Signal(syscall.SIGQUIT)
		asked++
		job.Await("what the ranks are doing", asked)
		return want.MatchString(job.Output().Stderr)
	})
	time.Sleep(2500 * time.Millisecond) // for a false notice to show: After, and shmrun's wait for news
	job.Signal(os.Interrupt)
	result := job.Wait()
	if result.Ended(t, 130); strings.Contains(result.Stderr, "left running") {
		t.Errorf("a rank that is in no call was taken for deadlocked\n%v", result)
	}
}

func TestTheTableGivesTheLineOfARangeOverWaitEach(t *testing.T) {
	t.Parallel()
	job := jobtest.Command(t, "-n", "2", jobtest.Build(t, "cmd/shmrun/testdata/iterators")).Start()
	job.Await("rank 1 (pid", 1)
	job.Signal(os.Interrupt)
	wantMatches(t, job.Wait(), `rank 0 \(pid .*/iterators/main.go:22, in main.run\n`, `rank 1 \(pid .*/iterators/main.go:26, in main.run\n`)
}

func TestWaitingForASlowTaskPrintsNothing(t *testing.T) {
	t.Parallel()
	if result := jobtest.Run(t, "-n", "2", jobtest.Self(), "slow-task"); result.Code != 0 || result.Stderr != "" {
		t.Error(result)
	}
}

func TestClosingAWindowDoesNotHoldUpAFailure(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		for _, call := range []string{"Barrier", "Sync"} {
			result := jobtest.Run(t, append(where, "-n", "4", "-iface", "lo", "-timeout", "1m", jobtest.Self(), "deferred-close", call)...)
			result.Ended(t, 1)
			wantMatches(t, result, `^shmrun: rank 1\b.*out of paper`)
		}
	})
}

func TestAStartThatIsForgottenFailsTheJob(t *testing.T) {
	t.Parallel()
	jobtest.Run(t, "-n", "2", jobtest.Self(), "forgotten-start").Ended(t, 1, "nothing waited for the result of coll.Start")
}

// It is not parallel, since its slow rank must get a CPU.
func TestWaitingForARankThatComputesPrintsNothing(t *testing.T) {
	if result := jobtest.Run(t, "-n", "3", jobtest.Self(), "only-slow"); result.Code != 0 || result.Stderr != "" {
		t.Error(result)
	}
}
