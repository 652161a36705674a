package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/launch/wire"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// stubborn ignores every signal that it can, and has descendants in its own
// process group, in another session, and with no parent.
const stubborn = `trap '' INT TERM HUP; sleep 1000 & setsid sleep 1000 & (setsid sleep 1000 &); echo up; wait`

// endings gives shmrun's exit code after each signal.
var endings = map[unix.Signal]int{unix.SIGINT: 130, unix.SIGTERM: 143, unix.SIGKILL: -1}

func TestNothingSurvivesTheLauncher(t *testing.T) {
	t.Parallel()
	for sig, code := range endings {
		t.Run(unix.SignalName(sig), func(t *testing.T) {
			everywhere(t, func(t *testing.T, where []string) {
				job := jobtest.Command(t, sh(append(where, "-n", "4", "-grace", "0.2"), stubborn)...).Start()
				job.Await("up", 4)
				job.Signal(sig)
				job.Wait().Ended(t, code)
			})
		})
	}
}

func TestSignalDuringStartUp(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		for sig, code := range endings {
			job := jobtest.Command(t, sh(append(where, "-n", "400"), "echo up; sleep 1000")...).Start()
			job.Await("up", 1)
			job.Signal(sig)
			job.Wait().Ended(t, code)
		}
	})
}

func TestSignalWhileConnecting(t *testing.T) {
	t.Parallel()
	job := jobtest.Command(t, append(rsh(t, "sleep 1000"), "-H", "far-a", "true")...).Start()
	job.Until("the remote shell", func() bool { return len(job.Processes()) > 1 })
	job.Signal(unix.SIGINT)
	job.Wait().Ended(t, 130)
}

func TestGoRunLeavesNothing(t *testing.T) {
	jobtest.SkipUnlessThorough(t) // it compiles and links six times
	t.Parallel()
	source := writeFile(t, "main.go", "package main\nimport \"time\"\nfunc main() { println(\"up\"); time.Sleep(time.Hour) }\n")
	for sig, code := range endings {
		job := jobtest.Command(t, "-n", "2", "go", "run", source).Start()
		job.Await("up", 2)
		job.Signal(sig)
		job.Wait().Ended(t, code)
	}
}

func TestRanksGetTheSignalItself(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		job := jobtest.Command(t, sh(append(where, "-n", "3"), `trap 'echo saved; exit' INT; echo up; while :; do sleep 1000 & wait; done`)...).Start()
		job.Await("up", 3)
		job.Signal(unix.SIGINT)
		result := job.Wait()
		result.Ended(t, 130, "SIGINT")
		wantLines(t, result.Stdout, "up", "up", "up", "saved", "saved", "saved")
	})
}

// saver waits for SIGTERM, and then takes its time to save.
const saver = `trap 'trap "" TERM; sleep 1.5; echo saved; exit 0' TERM; echo up $PPID; while :; do sleep 1000 & wait; done`

func TestTheDefaultGraceIsTimeToSave(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		job := jobtest.Command(t, sh(append(where, "-n", "3", "-restarts", "1"), saver)...).Start()
		job.Await("up", 3)
		job.Signal(unix.SIGTERM)
		if result := job.Wait(); result.Code != 143 || result.Stderr != "shmrun: the job was ended by SIGTERM\n" || strings.Count(result.Stdout, "saved") != 3 {
			t.Errorf("exit code %d\n%v", result.Code, result)
		}
	})
}

func TestASignalToAnAgentAndThenTheLauncherIsOneRequest(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		dir := t.TempDir()
		script := strings.Replace(saver, "sleep 1.5", "echo saving; until [ -e signalled ]; do sleep 0.01; done; sleep 1.5", 1)
		job := jobtest.Command(t, sh(append(where, "-n", "3", "-grace", "1h", "-wdir", dir), script)...).Start()
		job.Await("\n", 3)
		var agent int
		if _, err := fmt.Sscanf(job.Output().Stdout, "up %d", &agent); err != nil {
			t.Fatal(err)
		}
		unix.Kill(agent, unix.SIGTERM)
		job.Await("saving", 3)
		job.Signal(unix.SIGTERM)
		touch(t, filepath.Join(dir, "signalled"))
		result := job.Wait()
		if result.Ended(t, 143, "SIGTERM on host"); strings.Count(result.Stdout, "saved") != 3 {
			t.Error(result)
		}
	})
}

// timeout(1) signals its command and then its group, and systemd follows SIGTERM with SIGHUP.
func TestTwoSignalsAtOnceAreOneRequest(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		const script = `trap 'trap "" INT TERM; sleep 0.5; echo saved; exit 0' INT TERM; echo up $PPID; while :; do sleep 1000 & wait; done`
		for _, toAgent := range []bool{false, true} {
			job := jobtest.Command(t, sh(append(where, "-n", "1", "-grace", "1h"), script)...).Start()
			job.Await("\n", 1)
			target := job.Process.Pid
			if toAgent {
				if _, err := fmt.Sscanf(job.Output().Stdout, "up %d", &target); err != nil {
					t.Fatal(err)
				}
			}
			// A stopped process gets them at once, however far apart they are sent.
			unix.Kill(target, unix.SIGSTOP)
			awaitStop(job, target)
			unix.Kill(target, unix.SIGINT)
			unix.Kill(target, unix.SIGTERM) // the kernel would merge two of one kind
			unix.Kill(target, unix.SIGCONT)
			if result := job.Wait(); !strings.Contains(result.Stdout, "saved") {
				t.Errorf("to the agent: %v\n%v", toAgent, result)
			}
		}
	})
}

func TestWhatGoesWrongInTheGraceIsReported(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		script := speak + `trap '[ $r != 2 ] || { fail "disk full" -1 1; exit 1; }; echo heard' TERM; echo up; while :; do sleep 1000 & wait; done`
		job := jobtest.Command(t, sh(append(where, "-n", "3", "-grace", "2s"), script)...).Start()
		job.Await("up", 3)
		job.Signal(unix.SIGTERM)
		job.Wait().Ended(t, 143, "failed: disk full", "ranks 0-1 had not ended, and got SIGKILL (-grace is 2s)")
	})
}

func TestASecondSignalCutsTheGraceShort(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		job := jobtest.Command(t, sh(append(where, "-n", "3", "-grace", "1h"), `trap 'echo heard' TERM; echo up; while :; do sleep 1000 & wait; done`)...).Start()
		job.Await("up", 3)
		job.Signal(unix.SIGTERM)
		job.Await("heard", 3)
		time.Sleep(wire.SignalEcho)
		job.Signal(unix.SIGTERM)
		job.Wait().Ended(t, 143, "got SIGKILL")
	})
}

func TestForwardedSignalsLeaveTheJobRunning(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		script := `for s in USR1 USR2 HUP; do trap "echo got $s" $s; done; echo up; while :; do sleep 1000 & wait; done`
		job := jobtest.Command(t, sh(append(where, "-n", "3", "-forward", "usr1,SIGHUP"), script)...).Start()
		job.Await("up", 3)
		for _, name := range []string{"USR1", "USR2", "HUP"} {
			job.Signal(unix.SignalNum("SIG" + name))
			job.Await("got "+name, 3)
		}
		job.Signal(unix.SIGTERM)
		result := job.Wait()
		if result.Ended(t, 143); strings.Contains(result.Stderr, "what the ranks are doing") {
			t.Error(result)
		}
	})
}

func TestAnIgnoredInterruptStaysIgnored(t *testing.T) {
	t.Parallel()
	args := sh(flags("-c", `trap '' INT; exec "$@"`, "sh", jobtest.Shmrun(t), "-n", "2"), "echo up; exec sleep 1000")
	job := jobtest.Launcher(t, "sh", args...).Start()
	job.Await("up", 2)
	job.Signal(unix.SIGINT)
	job.Signal(unix.SIGTERM) // of the two, SIGINT would be acted on first
	job.Wait().Ended(t, 143)
}

func TestOrphansEndWithASuccessfulJob(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		jobtest.Run(t, sh(where, `setsid sleep 1000 &`)...).Succeeded(t)
	})
}

// startWithAgent starts ranks that each have a child, and returns rank 0's agent.
func startWithAgent(t *testing.T, where []string) (job *jobtest.Job, agent int) {
	job = jobtest.Command(t, sh(append(where, "-n", "4"), `sleep 1000 & [ $r != 0 ] || echo $PPID; echo up >&2; wait`)...).Start()
	job.Await("up", 4)
	job.Until("rank 0's parent", func() bool {
		_, err := fmt.Sscanln(job.Output().Stdout, &agent)
		return err == nil
	})
	return job, agent
}

func TestKilledAgentEndsTheJob(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		job, agent := startWithAgent(t, where)
		unix.Kill(agent, unix.SIGKILL)
		job.Wait().Ended(t, 1, "lost host")
	})
}

func TestSilentLinkEndsBothSides(t *testing.T) {
	t.Parallel()
	where := slices.Clip(append(rsh(t, login), "-H", "far-a", "-x", "SHMCOMM_LINK_TIMEOUT=1"))
	deafHost, agent := startWithAgent(t, where)
	deafLauncher, _ := startWithAgent(t, where)
	unix.Kill(agent, unix.SIGSTOP)
	deafLauncher.Signal(unix.SIGSTOP)

	deafHost.Wait().Ended(t, 1, "lost host far-a", "silent for 1s")
	deafLauncher.Until("the host to end its ranks", func() bool { return len(deafLauncher.Processes()) == 1 })
	deafLauncher.Signal(unix.SIGCONT)
	deafLauncher.Wait().Ended(t, 1, "lost host far-a")
}

func TestQuietRanksOutlastTheLinkTimeout(t *testing.T) {
	t.Parallel()
	jobtest.Run(t, append(rsh(t, login), "-H", "far-a", "-x", "SHMCOMM_LINK_TIMEOUT=1", "sleep", "2")...).Succeeded(t)
}

// In "shmrun ... | less", the shell gives no prompt until both have stopped.
func TestCtrlZStopsALauncherThatWaitsForItsReader(t *testing.T) {
	t.Parallel()
	const size = 100_000 // more than a pipe holds, and less than the launcher does
	script := fmt.Sprint("yes | head -c ", size)
	job, output := startPiped(t, sh(flags("-n", "1"), script))
	job.Until("the agent to go", func() bool { return len(job.Processes()) == 1 })
	job.Signal(unix.SIGTSTP)
	job.Until("the launcher to stop", func() bool { return job.Processes()[0].State == 'T' })
	job.Signal(unix.SIGCONT)
	if rest, err := io.ReadAll(output); err != nil || len(rest) != size-100 {
		t.Errorf("%d more bytes, and %v", len(rest), err)
	}
	job.Wait().Succeeded(t)
}

func TestAskingWhatRanksDoLeavesTheJobRunning(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		job := jobtest.Command(t, append(where, "-n", "3", "-iface", "lo", jobtest.Self(), "idle")...).Start()
		job.Await("up", 3)
		for round, sig := range []os.Signal{unix.SIGUSR1, unix.SIGQUIT} {
			job.Signal(sig)
			job.Await("not in a call", 3*(round+1))
		}
		job.Signal(unix.SIGTERM)
		job.Wait().Ended(t, 143)
	})
}
