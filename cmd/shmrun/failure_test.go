package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// A mishap is what rank 2 does while the others are in an allreduce.
type mishap struct {
	name   string
	happen func(c *comm.Comm) error
	code   int
	report string
}

var mishaps = []mishap{
	{"panic", func(*comm.Comm) error { panic("boom") }, 2, "boom"},
	{"panic-close", func(c *comm.Comm) error { defer c.Close(); panic("boom") }, 2, "boom"},
	{"error", func(*comm.Comm) error { return errors.New("no luck") }, 1, "no luck"},
	{"abort", func(c *comm.Comm) error { c.Abort(errors.New("no luck")); return nil }, 1, "no luck"},
	{"exit-3", func(*comm.Comm) error { os.Exit(3); return nil }, 3, "exited with code 3"},
	{"exit-0", func(*comm.Comm) error { os.Exit(0); return nil }, 1, "exited with code 0"},
	{"return", func(*comm.Comm) error { return nil }, 1, "left the job"},
	{"kill", killSelf, 137, "killed by SIGKILL"},
}

// killSelf prints the time of its death.
func killSelf(*comm.Comm) error {
	self, err := os.FindProcess(os.Getpid())
	if err != nil {
		return err
	}
	fmt.Println(time.Now().UnixNano())
	return self.Kill()
}

func (m mishap) run(ctx context.Context, c *comm.Comm) error {
	data := make([]float64, 1000)
	for round := 0; round < 5 || c.Rank() != 2; round++ {
		if err := coll.Allreduce(ctx, c, data, data, coll.Sum); err != nil {
			return err
		}
	}
	return m.happen(c)
}

func init() {
	for _, m := range mishaps {
		programs[m.name] = func() { comm.Main(m.run) }
	}
	// This one owns its main, so the runtime prints the panic, after Close has run.
	programs["own-main"] = func() {
		c, err := comm.Init(context.Background())
		if err == nil {
			err = mishaps[1].run(context.Background(), c)
		}
		fmt.Println(err)
		os.Exit(9)
	}
	programs["hello"] = func() {
		comm.Main(func(ctx context.Context, c *comm.Comm) error {
			n, err := coll.AllreduceValue(ctx, c, 1, coll.Sum)
			fmt.Printf("%d of %d\n", c.Rank(), n)
			return err
		})
	}
	programs["receive-first"] = func() {
		comm.Main(func(ctx context.Context, c *comm.Comm) error {
			if c.Rank() == 2 {
				return coll.Barrier(ctx, c)
			}
			_, err := comm.Recv(ctx, c, make([]int, 1), 1-c.Rank(), 7)
			return err
		})
	}
}

// layouts are one host and two.
var layouts = [][]string{{"-n", "4"}, {"-simulate", "-H", "a:2,b:2"}}

func (m mishap) check(t *testing.T, layout []string) {
	t.Helper()
	result := jobtest.Run(t, append(layout, jobtest.Self(), m.name)...)
	result.Ended(t, m.code)
	first, _, _ := strings.Cut(result.Stderr, "\n")
	if !strings.HasPrefix(first, "shmrun: rank 2 ") || !strings.Contains(first, m.report) || strings.Count(result.Stderr, m.report) > 1 {
		t.Fatalf("%v: want rank 2 and %q first, and once\n%v", layout, m.report, result)
	}
}

func TestRootCauseComesFirstEveryTime(t *testing.T) {
	t.Parallel()
	for _, m := range mishaps {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			for round := range jobtest.Rounds(len(layouts), 14) {
				m.check(t, layouts[round%2])
			}
		})
	}
}

func TestPanicBehindADeferredCloseIsTheCause(t *testing.T) {
	t.Parallel()
	for _, layout := range layouts {
		jobtest.Run(t, append(layout, jobtest.Self(), "own-main")...).Ended(t, 2, "panic: boom", "shmrun: rank 2 ")
	}
}

func TestRankThatExitsBeforeJoiningIsNamed(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		for exit, code := range map[string]int{"0": 1, "3": 3} {
			args := sh(append(where, "-n", "4", "-iface", "lo"), `[ $r != 2 ] || exit `+exit+`; exec "$0" hello`)
			jobtest.Run(t, append(args, jobtest.Self())...).Ended(t, code, "shmrun: rank 2 ", "exited with code "+exit)
		}
	})
}

func TestLibraryRanksJoinBehindAShellAndUnderANestedLauncher(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		args := sh(append(where, "-n", "3", "-iface", "lo"), `"$0" hello; "$1" -n 2 "$0" hello`)
		wantLines(t, jobtest.Run(t, append(args, jobtest.Self(), jobtest.Shmrun(t))...).Succeeded(t),
			"0 of 3", "1 of 3", "2 of 3", "0 of 2", "0 of 2", "0 of 2", "1 of 2", "1 of 2", "1 of 2")
	})
}

func TestTimeoutExplainsADeadlock(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		result := jobtest.Run(t, append(where, "-n", "3", "-iface", "lo", "-timeout", "3", jobtest.Self(), "receive-first")...)
		result.Ended(t, 124, "shmrun: the job timed out after 3s", "of world: ranks 0-1", "0 -> 1 -> 0")
		for _, row := range []string{`0 +Recv +world +1 +7 +\d`, `1 +Recv +world +0 +7 +\d`, `2 +Barrier\S* +world `} {
			if !regexp.MustCompile(`(?m)^ +` + row).MatchString(result.Stderr) {
				t.Errorf("no line matches %q\n%v", row, result)
			}
		}
	})
}

// BenchmarkKillToEnd measures from a rank's SIGKILL to shmrun's exit.
func BenchmarkKillToEnd(b *testing.B) {
	jobtest.Shmrun(b)
	var total, worst time.Duration
	for b.Loop() {
		job := jobtest.Command(b, "-n", "4", jobtest.Self(), "kill").Start()
		<-job.Exited()
		ended := time.Now()
		result := job.Wait()
		result.Ended(b, 137)
		var killed int64
		if _, err := fmt.Sscan(result.Stdout, &killed); err != nil {
			b.Fatal(err)
		}
		took := ended.Sub(time.Unix(0, killed))
		total, worst = total+took, max(worst, took)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(total.Seconds()*1000/float64(b.N), "ms/job")
	b.ReportMetric(worst.Seconds()*1000, "worst-ms")
}
