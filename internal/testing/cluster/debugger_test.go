//go:build cluster && linux

package cluster

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestADebuggerMayHoldARankPastTheLinkTimeout(t *testing.T) {
	need(t, startSSH)
	dlv, err := exec.LookPath("dlv")
	if err != nil {
		t.Fatal(err)
	}
	const linkTimeout = 4 * time.Second
	socket := "unix:" + filepath.Join(t.TempDir(), "dlv")
	wrap := "1=" + dlv + " exec --headless --listen=" + socket + " --"
	job := start(t, words("shmrun -H a,b,c -x SHMCOMM_LINK_TIMEOUT="+linkTimeout.String()+" -wrap", wrap, probe, "large"))
	job.eventually("the debugger", func() bool { return strings.Contains(job.output(), "listening at") })

	// The other ranks are in the allreduce, with more for this one than its sockets hold.
	commands := filepath.Join(t.TempDir(), "commands")
	const session = `mkfifo "$0"; exec <>"$0"; printf 'break main.large\ncontinue\n' >"$0"; exec "$1" connect --allow-non-terminal-interactive "$2"`
	client := start(t, []string{"env", "XDG_CONFIG_HOME=" + t.TempDir(), "sh", "-c", session, commands, dlv, socket})
	client.eventually("the breakpoint", func() bool { return strings.Contains(client.output(), "(hits goroutine") })
	select {
	case <-job.ended:
		job.fatal("the job ended while a rank was held")
	case <-time.After(3 * linkTimeout):
	}
	if err := shell(`printf 'continue\nexit\n' >"$1"`, commands); err != nil {
		t.Fatal(err)
	}
	if output := job.succeeds(); strings.Count(output, "all sums are right\n") != 3 {
		t.Error(output)
	}
}
