package boot

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

const roleVariable = "BOOT_TEST_ROLE"

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		play(role)
		return
	}
	goleak.VerifyTestMain(m)
}

// play is a process that joins, says what it became, and stays until its input ends.
func play(role string) {
	if role == "exec" {
		os.Setenv(roleVariable, "rank")
		panic(syscall.Exec(must(os.Executable()), os.Args, os.Environ()))
	}
	if role == "parent" {
		for _, nested := range []string{"", "SHMCOMM_RANK=0 SHMCOMM_SIZE=2 SHMCOMM_ADDR=nested"} {
			os.Stdout.Write(must(process(context.Background(), "exec", nested).Output()))
		}
	}
	job, err := Join(context.Background(), pageEach)
	if err != nil {
		fmt.Println("error:", err)
		return
	}
	fmt.Printf("%s %d/%d\n", role, job.Rank, job.Size)
	io.Copy(io.Discard, os.Stdin)
	job.Close(false)
}

func process(ctx context.Context, role, env string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, must(os.Executable()))
	cmd.Env = append(append(os.Environ(), strings.Fields(env)...), roleVariable+"="+role, "GORACE=atexit_sleep_ms=0")
	cmd.Stderr = os.Stderr
	return cmd
}

// launch starts cmd and returns a way to read its lines.
func launch(t *testing.T, cmd *exec.Cmd) (nextLine func() string) {
	must(cmd.StdinPipe())
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	must(0, cmd.Start())
	t.Cleanup(func() { cmd.Wait() })
	return func() string {
		lines.Scan()
		return lines.Text()
	}
}

func TestARanksChildIsAloneButANestedLaunchIsNot(t *testing.T) {
	l, h := newPMILauncher(t, 2), newHandJob(t, 2)
	underPMI := process(t.Context(), "parent", "PMI_FD=3 MPI_LOCALNRANKS=2 PMI_RANK=1 PMI_SIZE=2"+withVariable+srunTwoNode)
	underPMI.ExtraFiles = l.ranks[1:]
	for cmd, root := range map[*exec.Cmd]*pending{
		underPMI: l.start(t, 0, "MPI_LOCALNRANKS=2"+withVariable),
		process(t.Context(), "parent", h.rankEnv(1, "")): h.start(0, ""),
	} {
		next := launch(t, cmd)
		// The nested launch shows that it tried to join by refusing its address.
		for _, want := range []string{"rank 0/1", `error: SHMCOMM_ADDR="nested"`, "parent 1/2"} {
			if got := next(); !strings.HasPrefix(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
		joined(t, root)
	}
}

func TestARankThatReplacesItselfStillJoins(t *testing.T) {
	h := newOneHostJob(t, 2)
	other := h.start(1, "")
	if got := launch(t, process(t.Context(), "exec", h.rankEnv(0, "")))(); got != "rank 0/2" {
		t.Fatal(got)
	}
	joined(t, other)
}

func TestAKilledRankIsSeenAndOneHostOpensNoPort(t *testing.T) {
	h := newOneHostJob(t, 2)
	cmd := process(t.Context(), "rank", h.rankEnv(0, ""))
	next := launch(t, cmd)
	joined := joined(t, h.start(1, ""))[0]
	gone := make(chan int, 1)
	joined.Watch(func(rank int) { gone <- rank }, nil)
	if got := next(); got != "rank 0/2" {
		t.Fatal(got)
	}

	proc := fmt.Sprintf("/proc/%d/", cmd.Process.Pid)
	tcp4, _ := os.ReadFile(proc + "net/tcp")
	tcp6, _ := os.ReadFile(proc + "net/tcp6")
	for _, fd := range must(os.ReadDir(proc + "fd")) {
		target, _ := os.Readlink(proc + "fd/" + fd.Name())
		if inode, ok := strings.CutPrefix(target, "socket:["); ok && strings.Contains(string(tcp4)+string(tcp6), " "+strings.TrimSuffix(inode, "]")+" ") {
			t.Errorf("descriptor %s is a TCP socket", fd.Name())
		}
	}
	if strings.Contains(string(must(os.ReadFile(proc+"net/unix"))), variables(h.env)(job.EnvSecret)) {
		t.Error("the secret is in a socket's name")
	}

	if len(gone) > 0 {
		t.Fatal("a live rank was reported gone")
	}
	cmd.Process.Kill()
	if rank := await(t, gone); rank != 0 {
		t.Errorf("rank %d went", rank)
	}
}

func TestNoDescriptorIsLeft(t *testing.T) {
	jobtest.LeavesNoDescriptor(t, 1, func(t *testing.T) {
		joined(t, newHandJob(t, 3).startOn("a", "b", "a")...)[0].Watch(func(int) {}, nil)
		h := newHandJob(t, 3)
		root := h.start(0, "")
		h.start(1, "SHMCOMM_SIZE=2").failure(t)
		root.failure(t)
	})
}
