package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func init() {
	// It waits for SIGTERM, and then needs every rank in order to save.
	programs["save"] = func() {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, unix.SIGTERM)
		fmt.Println("listening")
		comm.Main(func(ctx context.Context, world *comm.Comm) error {
			fmt.Println("up")
			<-signals
			time.Sleep(300 * time.Millisecond)
			if err := coll.Barrier(ctx, world); err != nil {
				return err
			}
			fmt.Println("saved")
			return nil
		})
	}
}

func TestOnlyRanksThatOutliveASignalAreWaitedFor(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		where = append(where, "-n", "3", "-iface", "lo", "-grace", "1h")
		for _, program := range [][]string{{jobtest.Self(), "idle"}, sh(nil, `sleep 1000 & echo up; wait`)} {
			job := jobtest.Command(t, append(where, program...)...).Start()
			job.Await("up", 3)
			job.Signal(unix.SIGINT)
			job.Wait().Ended(t, 130)
		}
		// A failure gives no grace, even to ranks that ignore SIGTERM.
		jobtest.Run(t, sh(where, `trap '' TERM; [ $r != 2 ] || exit 3; sleep 1000`)...).Ended(t, 3)
	})
}

func TestRanksInStartUpDoNotWaitForOneThatASignalEnded(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		job := jobtest.Command(t, append(sh(append(where, "-n", "3", "-iface", "lo", "-grace", "1h"),
			`[ $r = 2 ] || exec "$0" save; echo listening; exec sleep 1000`), jobtest.Self())...).Start()
		job.Await("listening", 3)
		job.Signal(unix.SIGTERM)
		if result := job.Wait(); result.Code != 143 || result.Stderr != "shmrun: the job was ended by SIGTERM\n" {
			t.Errorf("exit code %d\n%v", result.Code, result)
		}
	})
}

func TestARankThatCatchesTheSignalBeforeStartUpKeepsItsGrace(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		job := jobtest.Command(t, append(sh(append(where, "-n", "3", "-iface", "lo", "-grace", "1h"),
			`[ $r != 0 ] || exec "$0" save; [ $r != 1 ] || trap 'sleep 0.3; echo saved; exit' TERM
			echo listening; while :; do sleep 0.05 & wait; done`), jobtest.Self())...).Start()
		job.Await("listening", 3)
		job.Signal(unix.SIGTERM)
		result := job.Wait()
		if result.Ended(t, 143); !strings.Contains(result.Stdout, "saved") {
			t.Error(result)
		}
	})
}

func TestAProgramKeepsItsGraceWhenTheSignalKillsItsWrapper(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		const wrapper = `(trap '' TERM; exec sleep 1000) & sh -c '"$0" save; exit' "$0"; exit`
		job := jobtest.Command(t, append(sh(append(where, "-n", "3", "-iface", "lo", "-grace", "1h"), wrapper), jobtest.Self())...).Start()
		job.Await("up", 3)
		job.Signal(unix.SIGTERM)
		if result := job.Wait(); result.Code != 143 || result.Stderr != "shmrun: the job was ended by SIGTERM\n" || strings.Count(result.Stdout, "saved") != 3 {
			t.Errorf("exit code %d\n%v", result.Code, result)
		}
	})
}

func TestTheManualsLongJobIsStartedAgainWhenOneRankIsStopped(t *testing.T) {
	t.Parallel()
	source := regexp.MustCompile("(?s)```go\n(.*?)```").FindStringSubmatch(readFile(t, "../../docs/long-jobs.md"))[1]
	dir := filepath.Dir(writeFile(t, "main.go", strings.Replace(source, "1_000_000", "1 << 60", 1)))
	if out, err := exec.Command("go", "build", "-o", filepath.Join(dir, "solver"), filepath.Join(dir, "main.go")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	job := jobtest.Command(t, sh(flags("-n", "2", "-wdir", dir, "-restarts", "1"), `[ $SHMCOMM_ATTEMPT = 0 ] || exit 0; echo $$; exec ./solver`)...).Start()
	job.Await("\n", 2)
	job.Until("a checkpoint", func() bool {
		_, err := os.Stat(filepath.Join(dir, "progress", "manifest.json"))
		return err == nil
	})
	var rank int
	if _, err := fmt.Sscan(job.Output().Stdout, &rank); err != nil {
		t.Fatal(err)
	}
	unix.Kill(rank, unix.SIGTERM)
	job.Wait().Ended(t, 0, "exited with code 143", "restart 1 of 1")
}
