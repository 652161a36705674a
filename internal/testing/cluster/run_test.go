//go:build cluster && linux

package cluster

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// patience only catches a hang.
const patience = time.Minute

// A run is a command that has been started.
type run struct {
	t     *testing.T
	cmd   *exec.Cmd
	ended chan struct{}

	mu  sync.Mutex
	out bytes.Buffer // standard output and error
}

// words splits a command at spaces, and adds arguments that stay whole.
func words(command string, args ...string) []string { return append(strings.Fields(command), args...) }

func start(t *testing.T, command []string) *run {
	t.Helper()
	r := &run{t: t, cmd: exec.CommandContext(t.Context(), command[0], command[1:]...), ended: make(chan struct{})}
	r.cmd.Dir, r.cmd.Stdout, r.cmd.Stderr, r.cmd.WaitDelay = dir, r, r, 5*time.Second
	if err := r.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(r.ended)
		r.cmd.Wait()
	}()
	t.Cleanup(func() { <-r.ended })
	return r
}

func (r *run) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.out.Write(p)
}

func (r *run) output() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.out.String()
}

func (r *run) fatal(problem string) {
	r.t.Helper()
	r.t.Fatalf("%s: %q printed:\n%s", problem, r.cmd.Args, r.output())
}

func (r *run) eventually(what string, happened func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.fatal("still waiting for " + what)
		}
	}
}

func (r *run) exitCode() int {
	r.t.Helper()
	select {
	case <-r.ended:
	case <-time.After(patience):
		r.fatal("still running")
	}
	return r.cmd.ProcessState.ExitCode()
}

// succeeds returns the output.
func (r *run) succeeds() string {
	r.t.Helper()
	if code := r.exitCode(); code != 0 {
		r.fatal(fmt.Sprint("exit code ", code))
	}
	return r.output()
}

// fails also checks that the output matches pattern.
func (r *run) fails(pattern string) {
	r.t.Helper()
	if code := r.exitCode(); code == 0 || !regexp.MustCompile(pattern).MatchString(r.output()) {
		r.fatal(fmt.Sprintf("exit code %d, want a failure that says %q", code, pattern))
	}
}

var readyLine = regexp.MustCompile(`rank (\d+) is process (\d+)\n`)

// processes waits until n ranks of the probe are under way, and maps each to its process.
func (r *run) processes(n int) map[int]int {
	r.t.Helper()
	pids := map[int]int{}
	r.eventually("the ranks to start", func() bool {
		for _, match := range readyLine.FindAllStringSubmatch(r.output(), -1) {
			rank, _ := strconv.Atoi(match[1])
			pids[rank], _ = strconv.Atoi(match[2])
		}
		return len(pids) == n
	})
	return pids
}

func (r *run) leavesNone(pids map[int]int) {
	r.t.Helper()
	for rank, pid := range pids {
		r.eventually(fmt.Sprintf("rank %d to end", rank), func() bool {
			_, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)) // a zombie has none
			return err != nil
		})
	}
}
