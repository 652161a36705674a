package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// programs are what the test binary can run as a rank.
var programs = map[string]func(){}

func TestMain(m *testing.M) {
	// These tests mostly wait for their jobs, so more of them can run at once than
	// there are CPUs. The command line is parsed later, and overrides this.
	if err := flag.Set("test.parallel", fmt.Sprint(max(runtime.GOMAXPROCS(0), 8))); err != nil {
		panic(err)
	}
	jobtest.Main(m, programs)
}

// sh adds a shell script to shmrun's flags, as the program. In it, $r is the rank.
func sh(flags []string, script string) []string {
	return slices.Concat(flags, []string{"sh", "-c", "r=$SHMCOMM_RANK; " + script})
}

func flags(words ...string) []string { return words }

func writeFile(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	// A child that another test forked meanwhile would hold the file open, and running it would give ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

// touch creates an empty file, for which some rank waits.
func touch(t testing.TB, path string) {
	t.Helper()
	if err := os.WriteFile(path, nil, 0o666); err != nil {
		t.Fatal(err)
	}
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// rsh gives the flags for a script that stands in for ssh. It gets the host in
// $host and the command in $*.
func rsh(t testing.TB, script string) []string {
	return flags("-rsh", "sh '"+writeFile(t, "rsh", "host=$1; shift\n"+script+"\n")+"'")
}

// login does what sshd would: a fresh environment, another directory, a shell,
// and some chatter from the shell's start-up files.
const login = `echo Welcome; printf 'no newline'; cd /
exec env -i PATH="$PATH" HOME="$HOME" TMPDIR="$TMPDIR" JOBTEST_JOB="$JOBTEST_JOB" GORACE="$GORACE" VIA="$host" sh -c "$*"`

// everywhere runs a test on this machine and on two hosts behind a stand-in for ssh.
func everywhere(t *testing.T, test func(t *testing.T, where []string)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) {
		t.Parallel()
		test(t, nil)
	})
	t.Run("remote", func(t *testing.T) {
		t.Parallel()
		test(t, slices.Clip(append(rsh(t, login), "-H", "far-a:2,far-b:2")))
	})
}

// wantLines compares lines in any order.
func wantLines(t *testing.T, output string, want ...string) {
	t.Helper()
	got := strings.Split(strings.TrimSuffix(output, "\n"), "\n")
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("got lines %.200q\nwant %.200q", got, want)
	}
}
