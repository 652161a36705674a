package spawn

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/job/boot"
	"github.com/shmcomm/shmcomm/internal/launch/process"
	"github.com/shmcomm/shmcomm/internal/launch/report"
)

// executable is the running program, whatever has become of its file.
const executable = "/proc/self/exe"

// init is in time for the signals that come while a worker's other packages start.
func init() {
	if boot.Worker() == nil {
		return
	}
	signal.Notify(make(chan os.Signal, 1), unix.SIGINT) // with signal.Ignore, its children would inherit that
	signal.Ignore(unix.SIGTTOU)                         // its group is in the background, yet it may write to the terminal
	// Otherwise ps and top would call it "exe".
	_ = os.WriteFile("/proc/self/comm", []byte(filepath.Base(os.Args[0])), 0)
}

// A worker is a process that has been started. Its id is safe to use until reap.
type worker struct {
	pid    int
	socket *os.File // reads end once it has exited
	exited chan struct{}
}

// startWorker has the precondition of process.Start.
func startWorker(rank boot.Spawned) (w *worker, err error) {
	files := process.NewFiles()
	defer files.Close()
	files.Null(0)
	files.Copy(1, os.Stdout)
	files.Copy(2, os.Stderr)
	w = &worker{socket: files.Socket(process.ControlFD), exited: make(chan struct{})}
	if files.Err != nil {
		w.socket.Close()
		return nil, fmt.Errorf("making its descriptors (see ulimit -n): %w", files.Err)
	}
	// Of two variables with one name, Go takes the first.
	env := append([]string{rank.Variable(process.ControlFD)}, os.Environ()...)
	if w.pid, err = process.Start(executable, os.Args, env, "", files); err != nil {
		w.socket.Close()
		return nil, &os.PathError{Op: "exec", Path: executable, Err: err}
	}
	go w.watch()
	return w, nil
}

// watch waits for this one process, since the program may have other children.
func (w *worker) watch() {
	for unix.Waitid(unix.P_PID, w.pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil) == unix.EINTR {
	}
	process.EndReads(w.socket)
	close(w.exited)
}

// kill also ends the worker's process group, which it may itself have left.
func (w *worker) kill() {
	_ = unix.Kill(w.pid, unix.SIGKILL)
	_ = unix.Kill(-w.pid, unix.SIGKILL)
}

// reap collects a worker that has exited. If its job has failed, nothing of its group is left.
// Where the program ignores SIGCHLD, the kernel keeps no status, and the code is 0.
func (w *worker) reap(failed bool) report.Exit {
	if failed {
		w.kill()
	}
	var status unix.WaitStatus
	_, _ = unix.Wait4(w.pid, &status, unix.WNOHANG, nil)
	return process.ExitOf(status)
}
