package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/job/boot"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func init() {
	programs["secret"] = func() {
		joined, err := boot.Join(context.Background(), func(int) int { return os.Getpagesize() })
		if err != nil {
			panic(err)
		}
		fmt.Println(os.Getenv("SHMCOMM_ATTEMPT"), joined.Secret)
	}
}

func TestEachAttemptHasItsNumberAndAFreshSecret(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		// Rank 2 fails once every rank has printed, in the first two attempts.
		script := `"$0" secret; touch $SHMCOMM_ATTEMPT.$r; [ $r = 2 ] || exit 0
			until [ $(ls $SHMCOMM_ATTEMPT.* | wc -l) = 4 ]; do sleep 0.01; done; [ $SHMCOMM_ATTEMPT = 2 ]`
		dir := t.TempDir()
		args := sh(append(where, "-n", "4", "-iface", "lo", "-restarts", "5", "-output", dir, "-wdir", t.TempDir()), script)
		result := jobtest.Run(t, append(args, jobtest.Self())...)
		result.Ended(t, 0, "exited with code 1", "(restart 1 of 5)", "(restart 2 of 5)")
		first := regexp.MustCompile(`^0 (\w{20,})\n1 (\w{20,})\n2 (\w{20,})\n$`).FindStringSubmatch(readFile(t, filepath.Join(dir, "0.out")))
		if first == nil || first[1] == first[2] || first[2] == first[3] || strings.Count(result.Stdout, "\n") != 12 {
			t.Fatal(result)
		}
		for line := range strings.Lines(first[0]) {
			if strings.Count(result.Stdout, line) != 4 {
				t.Errorf("not all ranks printed %q\n%v", line, result)
			}
		}
	})
}

func TestRestartsRunOutAndRereadAFile(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		input, err := os.Open(writeFile(t, "input", "data\n"))
		if err != nil {
			t.Fatal(err)
		}
		defer input.Close()
		job := jobtest.Command(t, sh(append(where, "-n", "1", "-restarts", "2"), "cat; exit $((3+SHMCOMM_ATTEMPT))")...)
		job.Stdin = input
		result := job.Run()
		result.Ended(t, 5, "(restart 1 of 2) in 500ms", "(restart 2 of 2) in 1s", "failed 3 times")
		wantLines(t, result.Stdout, "data", "data", "data")
	})
}

func TestAJobThatHasReadFromAPipeIsNotRestarted(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		run := func(input, script string) jobtest.Result {
			job := jobtest.Command(t, sh(append(where, "-n", "1", "-restarts", "1"), script+"; [ $SHMCOMM_ATTEMPT = 1 ]")...)
			job.Stdin = strings.NewReader(input) // through a pipe
			return job.Run()
		}
		result := run("1\n2\n3\n", "wc -l")
		result.Ended(t, 1, "not started again", "pipe")
		wantLines(t, result.Stdout, "3")
		run("", "cat").Ended(t, 0, "restart 1 of 1")
		if where == nil { // for another host, shmrun reads ahead
			run("unread\n", "true").Ended(t, 0, "restart 1 of 1")
		}
	})
}

func TestARestartBeginsANewLine(t *testing.T) {
	t.Parallel()
	result := jobtest.Run(t, sh(flags("-n", "1", "-restarts", "1"), `printf "attempt $SHMCOMM_ATTEMPT"; exit 3`)...)
	if result.Ended(t, 3); result.Stdout != "attempt 0\nattempt 1" {
		t.Error(result)
	}
}

func TestALostHostIsWorthARestart(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		args := sh(append(where, "-n", "3", "-restarts", "1"), `[ $r$SHMCOMM_ATTEMPT != 20 ] || { kill -KILL $PPID; sleep 1000; }`)
		jobtest.Run(t, args...).Ended(t, 0, "lost host", "restart 1 of 1")
	})
}

func TestWhatARestartCannotMendGetsNone(t *testing.T) {
	t.Parallel()
	for code, args := range map[int][]string{
		124: {"-timeout", "50ms", "sleep", "1000"},
		127: {"no-such-program"},
		1:   append(rsh(t, "exit 255"), "-H", "far-a", "true"),
	} {
		result := jobtest.Run(t, append(flags("-restarts", "3"), args...)...)
		if result.Ended(t, code); strings.Contains(result.Stderr, "restart") {
			t.Error(result)
		}
	}
}

func init() {
	// Ranks from 2 on die as the argument says. Rank 0 sees that, and then still hears from rank 1.
	programs["survivors"] = func() {
		comm.Main(func(ctx context.Context, c *comm.Comm) error {
			if err := coll.Barrier(ctx, c); err != nil {
				return err
			}
			if c.Rank() == 0 {
				return outlive(ctx, c)
			}
			return awaitFate(ctx, c)
		})
	}
}

func outlive(ctx context.Context, c *comm.Comm) error {
	for rank := 1; rank < c.Size(); rank++ { // all must be past the barrier before any dies
		if _, _, err := comm.RecvValue[int](ctx, c, rank, 0); err != nil {
			return err
		}
	}
	for rank := 2; rank < c.Size(); rank++ {
		_ = comm.SendValue(ctx, c, 0, rank, 0) // it may have gone with its host
		if _, _, err := comm.RecvValue[int](ctx, c, rank, 0); !errors.Is(err, comm.ErrPeerGone) {
			return fmt.Errorf("from rank %d: %w", rank, err)
		}
	}
	if err := comm.SendValue(ctx, c, 0, 1, 0); err != nil {
		return err
	}
	n, _, err := comm.RecvValue[int](ctx, c, 1, 0)
	fmt.Println("heard", n)
	return err
}

func awaitFate(ctx context.Context, c *comm.Comm) error {
	if err := comm.SendValue(ctx, c, 0, 0, 0); err != nil {
		return err
	}
	if _, _, err := comm.RecvValue[int](ctx, c, 0, 0); err != nil {
		return err
	}
	if c.Rank() == 1 {
		return comm.SendValue(ctx, c, 7, 0, 0)
	}
	victims := map[string]int{"rank": os.Getpid(), "host": os.Getppid()}
	if victims[os.Args[1]] == 0 {
		return errors.New("no luck")
	}
	victim, err := os.FindProcess(victims[os.Args[1]])
	if err != nil {
		return err
	}
	if err := victim.Kill(); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func TestKeepGoingOutlivesRanks(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		result := jobtest.Run(t, append(where, "-n", "4", "-iface", "lo", "-keep-going", "-restarts", "1", jobtest.Self(), "survivors", "rank")...)
		result.Ended(t, 137, "was killed by SIGKILL; the job goes on", "lost ranks 2-3")
		if result.Stdout != "heard 7\n" {
			t.Error(result)
		}
	})
}

func TestKeepGoingOutlivesAHost(t *testing.T) {
	t.Parallel()
	args := append(rsh(t, login), "-H", "far-a:2,far-b:2", "-iface", "lo", "-keep-going", jobtest.Self(), "survivors", "host")
	result := jobtest.Run(t, args...)
	result.Ended(t, 1, "lost host far-b", "goes on without ranks 2-3")
	wantLines(t, result.Stdout, "heard 7")
}

func TestKeepGoingCountsAHostLostAfterItsRanksHaveExited(t *testing.T) {
	t.Parallel()
	// The host is lost once its agent has reaped rank 1, and has had time to say so.
	script := `[ $r != 0 ] || exec cat; (while kill -0 $$ 2>/dev/null; do sleep 0.01; done; sleep 0.2; kill -KILL $PPID) &`
	job := jobtest.Command(t, sh(flags("-simulate", "-H", "a,b", "-keep-going"), script)...)
	input, err := job.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	job.Start().Await("lost host b", 1)
	input.Close()
	job.Wait().Ended(t, 1)
}

func TestAHostLostDuringStartUpEndsAJobThatKeepsGoing(t *testing.T) {
	jobtest.SkipUnlessThorough(t) // it takes ten seconds
	t.Parallel()
	args := sh(append(rsh(t, login), "-H", "far-a,far-b", "-keep-going"), speak+`say joining; pmi barrier_in; [ $r = 0 ] || kill -KILL $PPID; exec sleep 1000`)
	jobtest.Run(t, args...).Ended(t, 1, "rank 1 on far-b was lost with its host")
}

func TestWhatEndsAJobThatKeepsGoing(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		where = append(where, "-n", "4", "-iface", "lo", "-keep-going")
		jobtest.Run(t, append(where, jobtest.Self(), "survivors", "error")...).Ended(t, 1, "failed: no luck")
		for _, c := range []struct{ script, want string }{
			{`[ $r != 0 ] || exit 3; exec sleep 1000`, "exited with code 3"},
			{`[ $r != 2 ] || exit 3; exec "$0" hello`, "exited with code 3 without joining"},
			{`say joining; [ $r != 2 ] || exit 3; exec sleep 1000`, "exited with code 3"},
		} {
			jobtest.Run(t, append(sh(where, speak+c.script), jobtest.Self())...).Ended(t, 3, c.want)
		}
	})
}

func TestKeepGoingExitsWithTheFirstFailure(t *testing.T) {
	t.Parallel()
	job := jobtest.Command(t, sh(flags("-n", "2", "-keep-going"), `[ $r = 0 ] || exit 3; read line; exit 4`)...)
	input, err := job.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	job.Start().Await("rank 1 exited with code 3; the job goes on", 1)
	input.Close()
	job.Wait().Ended(t, 3, "rank 0 exited with code 4")
}
