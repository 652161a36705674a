package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/sys"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func TestRankVariables(t *testing.T) {
	job := jobtest.Command(t, sh(flags("-simulate", "-H", "n.one:2,n.two", "-map-by", "node"),
		`echo $r/$SHMCOMM_SIZE $PMI_RANK/$PMI_SIZE $SHMCOMM_LOCAL_RANK/$SHMCOMM_LOCAL_SIZE $SHMCOMM_HOST $SHMCOMM_IFACE $SHMCOMM_CPUS $GOMAXPROCS`)...)
	job.Env = append(job.Env, "GOMAXPROCS=")
	rest := fmt.Sprintf(" lo %d,3 %d", sys.UsableCPUs(), max(2, sys.UsableCPUs()/3))
	wantLines(t, job.Run().Succeeded(t), "0/3 0/3 0/2 n.one"+rest, "1/3 1/3 0/1 n.two"+rest, "2/3 2/3 1/2 n.one"+rest)
}

func TestDefaultIsOneRankForEachCPU(t *testing.T) {
	if got := jobtest.Run(t, "echo").Succeeded(t); len(got) != sys.UsableCPUs() {
		t.Errorf("%d ranks on %d CPUs", len(got), sys.UsableCPUs())
	}
}

func TestUsersTextArrivesAsTyped(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		const text = "a  b 'c' \"d\" $HOME; `e` \\ * \xff"
		dir := filepath.Join(t.TempDir(), text)
		if err := os.Mkdir(dir, 0o755); err != nil {
			t.Fatal(err)
		}
		args := sh(append(where, "-n", "1", "-wdir", dir, "-x", "SET="+text, "-x", "PASSED"),
			`printf '%s\n' "$1" "<$2>" "$SET" "$PASSED" "$(basename "$(pwd -P)")" $GOMAXPROCS $SHMCOMM_SINGLE_COPY`)
		job := jobtest.Command(t, append(args, "sh", text, "")...)
		job.Env = append(job.Env, "PASSED="+text, "GOMAXPROCS=1", "SHMCOMM_SINGLE_COPY=off")
		wantLines(t, job.Run().Succeeded(t), text, "<>", text, text, text, "1", "off")
	})
}

func TestProgramIsFoundWhereTheCommandWasTyped(t *testing.T) {
	dir := filepath.Dir(writeFile(t, "prog", "#!/bin/sh\npwd\n"))
	everywhere(t, func(t *testing.T, where []string) {
		for want, args := range map[string][]string{dir: {"prog"}, "/": {"-wdir", "/", "./prog"}} {
			job := jobtest.Command(t, append(append(where, "-n", "1"), args...)...)
			job.Dir, job.Env = dir, append(job.Env, "PWD="+dir)
			wantLines(t, job.Run().Succeeded(t), want)
		}
	})
}

func TestWhatCannotStartIsNamed(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		jobtest.Run(t, append(where, "no-such-program")...).Ended(t, 127, `"no-such-program": no such program`)
		jobtest.Run(t, append(where, t.TempDir())...).Ended(t, 126, "is a directory")
		jobtest.Run(t, append(where, "-wdir", "/no/such/dir", "true")...).Ended(t, 1, "/no/such/dir")
	})
}

func TestBindingUsesOnlyAllowedCPUs(t *testing.T) {
	jobtest.Shmrun(t)
	allowed := sys.AllowedCPUs()
	show := []string{"sed", "-n", `s/^Cpus_allowed_list:\s*//p`, "/proc/self/status"}
	var want []string
	for _, cpu := range allowed {
		want = append(want, fmt.Sprint(cpu), fmt.Sprint(cpu))
	}
	wantLines(t, jobtest.Run(t, append(flags("-bind-to", "core", "-n", fmt.Sprint(len(want))), show...)...).Succeeded(t), want...)

	// The outer job's one bound rank is a launcher with a single CPU to pick from.
	nested := flags("-bind-to", "core", "-n", "1", jobtest.Shmrun(t), "-bind-to", "core", "-n", "2")
	wantLines(t, jobtest.Run(t, append(nested, show...)...).Succeeded(t), want[0], want[0])
}

func TestNestedLauncherStartsItsOwnJob(t *testing.T) {
	job := jobtest.Command(t, sh(flags("-n", "2", "-stats", jobtest.Shmrun(t), "-n", "3"),
		`echo $r/$SHMCOMM_SIZE$SHMCOMM_ADDR$SHMCOMM_SECRET$SHMCOMM_JOINED$SHMCOMM_STATS$PMI_PORT$OMPI_COMM_WORLD_SIZE`)...)
	job.Env = append(job.Env, "SHMCOMM_ADDR=x", "SHMCOMM_SECRET=x", "SHMCOMM_JOINED=x", "PMI_PORT=x", "OMPI_COMM_WORLD_SIZE=9")
	result := job.Run()
	result.Ended(t, 0)
	wantLines(t, result.Stdout, "0/3", "0/3", "1/3", "1/3", "2/3", "2/3")
}

func TestThisMachineNeedsNoSSH(t *testing.T) {
	self, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	args := sh(append(rsh(t, "exit 9"), "-H", "LocalHost,127.0.1.1,[::1]", "-H", self+":2", "-n", "4"), `echo $SHMCOMM_LOCAL_SIZE`)
	wantLines(t, jobtest.Run(t, args...).Succeeded(t), "4", "4", "4", "4")
}

func TestRemoteCommandLineHoldsOnlyShmrun(t *testing.T) {
	log := writeFile(t, "log", "")
	shmrun := writeFile(t, "it's; a $shmrun", "#!/bin/sh\nexec '"+jobtest.Shmrun(t)+"' \"$@\"\n")
	args := append(rsh(t, `echo "$host $#" >>'`+log+"'\n"+login), "-H", "me@far-a,far-b,unused", "-n", "2", "-x", "A=b", "-remote-shmrun", shmrun)
	wantLines(t, jobtest.Run(t, sh(args, `echo $r $VIA`)...).Succeeded(t), "0 me@far-a", "1 far-b")
	calls, _ := os.ReadFile(log)
	wantLines(t, string(calls), "me@far-a 2", "far-b 2")
}

func TestHostThatFailsIsNamedAndNothingRuns(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ script, want string }{
		{`echo "ssh: connect to host $host: No route to host" >&2; exit 255`, "No route to host"},
		{`exec sh -c "/absent$*"`, "-remote-shmrun"},
		{`echo "shmrun agent, protocol 0"; cat >/dev/null`, "same version"},
	} {
		args := append(rsh(t, `if [ $host = far-b ]; then `+c.script+"; exit; fi\n"+login), "-H", "far-a,far-b", "echo", "ran")
		result := jobtest.Run(t, args...)
		result.Ended(t, 1, "cannot start on host far-b", c.want)
		if result.Stdout != "" || strings.Contains(result.Stderr, "far-a") {
			t.Error(result)
		}
	}
	jobtest.Run(t, "-rsh", "no-such-ssh", "-H", "far-a", "true").Ended(t, 1, "far-a", "no-such-ssh")
	silent := append(rsh(t, "sleep 1000"), "-H", "far-a")
	jobtest.Run(t, append(silent, "-x", "SHMCOMM_JOIN_TIMEOUT=50ms", "true")...).Ended(t, 1, "host far-a: no answer")
	jobtest.Run(t, append(silent, "-timeout", "50ms", "true")...).Ended(t, 124, "host far-a has not answered")
}

func BenchmarkStartAndEnd64Ranks(b *testing.B) {
	jobtest.Shmrun(b)
	for b.Loop() {
		jobtest.Run(b, "-n", "64", "true").Succeeded(b)
	}
}
