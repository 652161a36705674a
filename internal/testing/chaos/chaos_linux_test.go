package chaos

import (
	"errors"
	"flag"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first round")
	rounds    = flag.Uint64("rounds", uint64(jobtest.Rounds(10, 64)), "how many rounds to run")
	timers    = flag.String("timers", "alternate", "whether the safety timers are on, off, or alternate between rounds")
)

func TestChaos(t *testing.T) {
	for i := range *rounds {
		p := newPlan(*firstSeed + i)
		t.Run(strconv.FormatUint(p.Seed, 10), p.run)
	}
}

func (p plan) untimed() bool { return *timers == "off" || *timers == "alternate" && p.Seed%2 == 1 }

func (p plan) run(t *testing.T) {
	jobs := p.start(t, "chaos", strconv.FormatUint(p.Seed, 10), strconv.FormatBool(p.untimed()))
	defer func() { t.Logf("%+v\n%s", p, outputOf(jobs)) }()
	ranks := p.awaitRanks(t, jobs)
	for _, f := range p.Faults {
		time.Sleep(f.After)
		if err := ranks[f.Rank].Signal(f.Signal); !errors.Is(err, os.ErrProcessDone) {
			require(t, err)
		}
	}

	for i, job := range jobs {
		want := 0
		if p.ByHand && i == p.Victim {
			want = -1
		} else if !p.ByHand && p.Victim != nobody {
			want = 128 + int(syscall.SIGKILL)
		}
		if result := job.Wait(); result.Code != want || want == 0 && result.Stderr != "" {
			t.Errorf("process %d ended with code %d; want %d and no complaint", i, result.Code, want)
		}
	}
	// Under shmrun, the kill's exit code would hide any other.
	if output := outputOf(jobs); strings.Contains(output, violation) || strings.Contains(output, "goroutine ") {
		t.Error("a rank saw a promise broken, or crashed")
	}
}

var readyLine = regexp.MustCompile(`rank (\d+) is ready as process (\d+)\n`)

// awaitRanks returns each rank's process, once all are ready.
func (p plan) awaitRanks(t *testing.T, jobs []*jobtest.Job) []*os.Process {
	for _, job := range jobs {
		job.Await("is ready", len(p.Layout)/len(jobs))
	}
	ranks := make([]*os.Process, len(p.Layout))
	for _, match := range readyLine.FindAllStringSubmatch(outputOf(jobs), -1) {
		rank, _ := strconv.Atoi(match[1])
		pid, _ := strconv.Atoi(match[2])
		process, err := os.FindProcess(pid) // a handle, so a reused number is never signalled
		require(t, err)
		t.Cleanup(func() { process.Release() })
		ranks[rank] = process
	}
	return ranks
}

func outputOf(jobs []*jobtest.Job) string {
	var all strings.Builder
	for _, job := range jobs {
		output := job.Output()
		all.WriteString(output.Stdout + output.Stderr)
	}
	return all.String()
}
