package shm

import (
	"flag"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/sys"
)

func create(t *testing.T) (s *Segment, duplicate *os.File) {
	s, err := Create(100)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	fd, err := unix.Dup(int(s.File().Fd()))
	if err != nil {
		t.Fatal(err)
	}
	return s, os.NewFile(uintptr(fd), "duplicate")
}

func TestMappingsShareMemoryThatCannotShrink(t *testing.T) {
	a, f := create(t)
	b, err := Open(f)
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	a.Bytes()[99] = 7
	if len(b.Bytes()) != 100 || b.Bytes()[99] != 7 {
		t.Errorf("the second mapping holds %v", b.Bytes())
	}
	if f.Truncate(0) == nil {
		t.Error("the segment was truncated")
	}
}

func TestAnotherVersionIsRefused(t *testing.T) {
	s, f := create(t)
	sys.At[segmentHeader](s.mapping).version++
	if _, err := Open(f); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("Open = %v", err)
	}
}

func TestShortageSaysHowMuchWasNeeded(t *testing.T) {
	if _, err := Create(1 << 50); err == nil || !strings.Contains(err.Error(), "1125899906842624 bytes") {
		t.Errorf("Create = %v", err)
	}
}

// ranWithoutLog runs a test in a new process, if this one logs the files that it opens, as go test
// has it do for its cache. A limit on the size of files would hit that log, which fails the package.
func ranWithoutLog(t *testing.T) bool {
	if flag.Lookup("test.testlogfile").Value.String() == "" {
		return false
	}
	if out, err := exec.Command(must(os.Executable()), "-test.run=^"+t.Name()+"$").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	return true
}

// limitFileSize must follow ranWithoutLog.
func limitFileSize(t *testing.T, size int) {
	var old unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_FSIZE, &old); err != nil {
		t.Fatal(err)
	}
	if err := unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(size), Max: old.Max}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { unix.Setrlimit(unix.RLIMIT_FSIZE, &old) })
}

func TestFileSizeLimitIsNamed(t *testing.T) {
	if ranWithoutLog(t) {
		return
	}
	limitFileSize(t, 4<<20)
	if _, err := Create(8 << 20); err == nil || !strings.Contains(err.Error(), "ulimit -f allows 4194304 bytes") {
		t.Errorf("Create = %v", err)
	}
}
