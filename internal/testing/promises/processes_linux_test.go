package promises

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

const (
	envDir = "PROMISES_TEST_DIR"
	envJob = "PROMISES_TEST_JOB"
)

// processes says how to start ranks as processes.
type processes struct {
	// layout has a letter for each rank's host. With byHand, a space begins another job.
	layout string
	// byHand starts them with no launcher, which would end the job when one dies.
	byHand bool
	ulimit string // arguments for the shell's command
	env    []string
}

// The ways for a large message to travel between two ranks.
var transports = []struct {
	name string
	processes
}{
	{"single-copy", processes{layout: "AA"}},
	{"chunks", processes{layout: "AA", env: []string{"SHMCOMM_SINGLE_COPY=off"}}},
	{"tcp", processes{layout: "AB"}},
}

// figures are what ranks have reported, by unit.
type figures map[string]float64

// report adds to the figures that run returns.
func report(value float64, unit string) { fmt.Printf("\nfigure %s %g\n", unit, value) }

func (f figures) addFrom(output string) {
	for line := range strings.Lines(output) {
		if words := strings.Fields(line); len(words) == 3 && words[0] == "figure" {
			f[words[1]] = must(strconv.ParseFloat(words[2], 64))
		}
	}
}

// run calls f on every rank, and requires that each returns or calls die.
func (p processes) run(t testing.TB, f func(*rank)) figures {
	t.Helper()
	if isChild {
		beRank(f)
	}
	needsProcesses(t)
	p.env = slices.Concat(p.env, []string{envChild + "=1", envDir + "=" + t.TempDir(), "SHMCOMM_IFACE=127.0.0.0/8"})
	start := p.startShmrun
	if p.byHand {
		start = p.startByHand
	}
	reported := figures{}
	for _, job := range start(t) {
		result := job.Wait()
		died := result.Code == -1 && strings.Contains(result.Stdout, lastWords)
		if !died && (result.Code != 0 || result.Stderr != "") {
			t.Errorf("exit code %d\n%v", result.Code, result)
		}
		reported.addFrom(result.Stdout)
	}
	if t.Failed() {
		t.FailNow()
	}
	return reported
}

// benchmark is run, with the figures as the benchmark's results.
func (p processes) benchmark(b *testing.B, f func(*rank)) {
	var reported figures
	for b.Loop() {
		reported = p.run(b, f)
	}
	b.ReportMetric(0, "ns/op") // that would be the whole job's time
	for unit, value := range reported {
		b.ReportMetric(value, unit)
	}
}

func beRank(f func(*rank)) {
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	defer cancel()
	world := must(comm.Init(ctx))
	job, _ := strconv.Atoi(os.Getenv(envJob))
	f(&rank{ctx: ctx, world: world, id: world.Rank(), job: job, dir: os.Getenv(envDir)})
	ok(world.Close())
	os.Exit(0)
}

const lastWords = "this rank dies on purpose"

func die() {
	fmt.Println(lastWords)
	ok(unix.Kill(os.Getpid(), unix.SIGKILL))
	select {}
}

func (p processes) startShmrun(t testing.TB) []*jobtest.Job {
	labels := strings.Split(p.layout, "")
	command := []string{jobtest.Shmrun(t), "-n", strconv.Itoa(len(labels))}
	if strings.Trim(p.layout, "A") != "" {
		command = append(command, "-simulate", "-H", strings.Join(labels, ","))
	}
	return []*jobtest.Job{p.start(t, command)}
}

func (p processes) startByHand(t testing.TB) (started []*jobtest.Job) {
	for job, layout := range strings.Fields(p.layout) {
		labels, address, secret := []rune(layout), jobtest.ReservePort(t), rand.Text()
		for id, label := range labels {
			started = append(started, p.start(t, nil,
				fmt.Sprint(envJob, "=", job), "SHMCOMM_ADDR="+address, "SHMCOMM_SECRET="+secret,
				fmt.Sprint("SHMCOMM_RANK=", id), fmt.Sprint("SHMCOMM_SIZE=", len(labels)), fmt.Sprint("SHMCOMM_HOST=", label)))
		}
	}
	return started
}

// start runs this test, under a launcher if there is one.
func (p processes) start(t testing.TB, launcher []string, env ...string) *jobtest.Job {
	command := slices.Concat(launcher, []string{jobtest.Self()}, only(t))
	if p.ulimit != "" {
		command = append([]string{"sh", "-c", "ulimit " + p.ulimit + ` && exec "$@"`, "sh"}, command...)
	}
	job := jobtest.Launcher(t, command[0], command[1:]...)
	job.Env = slices.Concat(job.Env, p.env, env)
	return job.Start()
}
