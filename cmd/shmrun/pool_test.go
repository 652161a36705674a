package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
	"github.com/shmcomm/shmcomm/spmd"
)

func init() {
	// The other ranks fail as soon as Map lets them, so they race the panic's report.
	programs["map-panic"] = func() {
		comm.Main(func(ctx context.Context, c *comm.Comm) error {
			results, err := spmd.Map(ctx, c, []int{0, 1, 2, 3}, explodingTask)
			for _, r := range results {
				if r.Err != nil {
					return r.Err
				}
			}
			return err
		})
	}
}

func init() {
	// Ranks 1 and 2 die in their tenth task. Then rank 4 kills its host's agent, and so rank 5 too.
	// The files that the test makes keep that order, and keep tasks for each of them.
	programs["farm"] = func() {
		comm.Main(func(ctx context.Context, c *comm.Comm) error {
			taken := 0
			results, err := spmd.Pool[int, int]{Retries: 4}.Map(ctx, c, make([]int, 1000), func(context.Context, int) (int, error) {
				switch taken++; {
				case taken == 10 && (c.Rank() == 1 || c.Rank() == 2):
					kill(os.Getpid())
				case taken == 20 && c.Rank() == 4:
					awaitFile("ranks lost")
					kill(os.Getppid())
				case taken == 300:
					awaitFile("host lost")
				}
				time.Sleep(time.Millisecond)
				return 1, nil
			})
			if c.Rank() == 0 {
				sum := 0
				for _, r := range results {
					sum += r.Value
				}
				fmt.Println(sum, "results")
			}
			return err
		})
	}
}

func awaitFile(name string) {
	for ; ; time.Sleep(time.Millisecond) {
		if _, err := os.Stat(name); err == nil {
			return
		}
	}
}

// kill does not return, since the caller dies with that process.
func kill(pid int) {
	process, err := os.FindProcess(pid)
	if err == nil {
		err = process.Kill()
	}
	if err != nil {
		panic(err)
	}
	time.Sleep(time.Hour)
}

func TestAFarmOutlivesWorkersAndAHost(t *testing.T) {
	t.Parallel()
	for range jobtest.Rounds(1, 10) {
		dir := t.TempDir()
		args := append(rsh(t, login), "-H", "far-a:4,far-b:2", "-iface", "lo", "-wdir", dir, "-keep-going", jobtest.Self(), "farm")
		job := jobtest.Command(t, args...).Start()
		job.Await("the job goes on", 2)
		touch(t, filepath.Join(dir, "ranks lost"))
		job.Await("lost host far-b", 1)
		touch(t, filepath.Join(dir, "host lost"))
		result := job.Wait()
		result.Ended(t, 137, "lost ranks 1-2")
		if result.Stdout != "1000 results\n" || strings.Contains(result.Stderr, "comm.Close") {
			t.Error(result)
		}
	}
}

func explodingTask(_ context.Context, n int) (int, error) {
	if strconv.Itoa(n) == os.Args[1] {
		panic("boom")
	}
	return n, nil
}

func TestPanicInATaskEndsTheJobWithItsStack(t *testing.T) {
	t.Parallel()
	for round := range jobtest.Rounds(1, 20) * len(layouts) {
		for _, rank := range []string{"0", "2"} {
			result := jobtest.Run(t, append(layouts[round%len(layouts)], jobtest.Self(), "map-panic", rank)...)
			result.Ended(t, 2, "panic: boom", "explodingTask")
			if !strings.HasPrefix(result.Stderr, "shmrun: rank "+rank+" ") {
				t.Errorf("rank %s is not named first\n%v", rank, result)
			}
		}
	}
}
