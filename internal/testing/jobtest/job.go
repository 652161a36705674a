package jobtest

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// hangLimit only catches a hang; no test should come near it.
const hangLimit = time.Minute

// A Job is a launcher's process. Before Start, a test may add to Env and set
// the other fields of Cmd. Output is collected unless it is sent elsewhere.
type Job struct {
	*exec.Cmd
	t              testing.TB
	mark           string // a variable that all of the job's processes inherit
	tempDir        string
	stdout, stderr buffer
	exited         chan struct{}
}

// Result is how a job ended.
type Result struct {
	Code           int // -1 if the launcher itself was killed
	Stdout, Stderr string
}

// Run runs shmrun to its end.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	return Command(t, args...).Run()
}

// Command prepares a run of shmrun.
func Command(t testing.TB, args ...string) *Job {
	t.Helper()
	return Launcher(t, Shmrun(t), args...)
}

// Launcher prepares a run of any program, such as another launcher.
func Launcher(t testing.TB, program string, args ...string) *Job {
	j := &Job{Cmd: exec.Command(program, args...), t: t, mark: "JOBTEST_JOB=" + rand.Text(), tempDir: t.TempDir(), exited: make(chan struct{})}
	// A program built with -race would sleep for a second as it exits.
	j.Env = append(os.Environ(), j.mark, "TMPDIR="+j.tempDir, "GORACE=atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	j.Stdout, j.Stderr = &j.stdout, &j.stderr
	return j
}

// Run is Start, then Wait.
func (j *Job) Run() Result {
	j.t.Helper()
	return j.Start().Wait()
}

// Start starts the job. Whatever remains of it is killed when the test ends.
func (j *Job) Start() *Job {
	j.t.Helper()
	if err := j.Cmd.Start(); err != nil {
		j.t.Fatal(err)
	}
	go func() {
		_ = j.Cmd.Wait() // ProcessState says how it ended
		close(j.exited)
	}()
	j.t.Cleanup(func() {
		for _, p := range j.Processes() {
			if process, err := os.FindProcess(p.ID); err == nil {
				_ = process.Kill()
			}
		}
	})
	return j
}

// Signal signals the launcher.
func (j *Job) Signal(sig os.Signal) {
	j.t.Helper()
	if err := j.Process.Signal(sig); err != nil {
		j.t.Fatalf("%v\n%v", err, j.Output())
	}
}

// Output is what the job has printed so far.
func (j *Job) Output() Result { return Result{Stdout: j.stdout.String(), Stderr: j.stderr.String()} }

// Await waits until the job has printed text n times, on either stream.
func (j *Job) Await(text string, n int) {
	j.t.Helper()
	j.Until(fmt.Sprintf("%q to be printed %d times", text, n), func() bool {
		over := j.isOver()
		out := j.Output()
		found := strings.Count(out.Stdout, text)+strings.Count(out.Stderr, text) >= n
		if over && !found {
			j.t.Fatalf("the job ended before printing %q %d times\n%v", text, n, out)
		}
		return found
	})
}

// Until waits for a condition, which what describes.
func (j *Job) Until(what string, holds func() bool) {
	j.t.Helper()
	for deadline := time.Now().Add(hangLimit); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			j.t.Fatalf("gave up waiting for %s; processes: %v\n%v", what, j.Processes(), j.Output())
		}
	}
}

// Exited is closed once the launcher has exited.
func (j *Job) Exited() <-chan struct{} { return j.exited }

func (j *Job) isOver() bool {
	select {
	case <-j.exited:
		return true
	default:
		return false
	}
}

// Wait waits for the launcher to exit and for every process of the job to be
// gone, and checks that the job's temporary directory is empty.
func (j *Job) Wait() Result {
	j.t.Helper()
	j.Until("the job to end", j.isOver)
	j.Until("the job's processes to go", func() bool { return len(j.Processes()) == 0 })
	if files, _ := os.ReadDir(j.tempDir); len(files) > 0 {
		j.t.Errorf("the job left files behind: %v", files)
	}
	result := j.Output()
	result.Code = j.ProcessState.ExitCode()
	return result
}

// Processes lists the job's living processes, the launcher included.
func (j *Job) Processes() []sys.Process {
	return slices.DeleteFunc(sys.Processes(), func(p sys.Process) bool {
		env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.ID))
		return !bytes.Contains(env, []byte(j.mark))
	})
}

// Succeeded requires exit code 0 and a silent standard error, and returns the output.
func (r Result) Succeeded(t testing.TB) string {
	t.Helper()
	if r.Code != 0 || r.Stderr != "" {
		t.Fatalf("exit code %d\n%v", r.Code, r)
	}
	return r.Stdout
}

// Ended requires an exit code, and each of texts on standard error.
func (r Result) Ended(t testing.TB, code int, texts ...string) {
	t.Helper()
	if r.Code != code || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(r.Stderr, text) }) {
		t.Fatalf("exit code %d; want %d and %q\n%v", r.Code, code, texts, r)
	}
}

func (r Result) String() string {
	return fmt.Sprintf("--- stdout\n%.4000s\n--- stderr\n%.8000s", r.Stdout, r.Stderr)
}

// A buffer may be read while it is written.
type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
