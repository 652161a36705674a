package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

const noSpace = "no space left"

// onFullDisk returns a new folder in which the named file can be created but not written.
func onFullDisk(t *testing.T, name string) string {
	jobtest.Shmrun(t) // it skips the test off Linux
	dir := t.TempDir()
	if err := os.Symlink("/dev/full", filepath.Join(dir, name)); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestProfileOnAFullDiskFailsTheJob(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		for _, flag := range []string{"-cpuprofile", "-memprofile"} {
			prefix := filepath.Join(onFullDisk(t, "p.2.pprof"), "p")
			result := jobtest.Run(t, append(where, "-n", "3", "-iface", "lo", flag, prefix, "-profile-ranks", "all", jobtest.Self(), "hello")...)
			result.Ended(t, 1, "p.2.pprof: "+noSpace, "shmrun: rank 2 could not write a profile")
			wantLines(t, result.Stdout, "0 of 3", "1 of 3", "2 of 3")
		}
	})
}

func TestLostProfileDoesNotHideAFailure(t *testing.T) {
	t.Parallel()
	prefix := filepath.Join(onFullDisk(t, "p.2.pprof"), "p")
	jobtest.Run(t, "-n", "3", "-cpuprofile", prefix, "-profile-ranks", "2", jobtest.Self(), "panic").Ended(t, 2, "boom", noSpace)
}

func TestOtherFilesOnAFullDiskAreErrors(t *testing.T) {
	t.Parallel()
	const bench = "bench barrier -n 2 -time 1ms "
	for file, args := range map[string][]string{
		"trace.json": {"-n", "2", "-trace", "trace.json", jobtest.Self(), "hello"},
		"out.csv":    strings.Fields(bench + "-o out.csv"),
		"p.0.pprof":  strings.Fields(bench + "-cpuprofile p"),
	} {
		dir := onFullDisk(t, file)
		job := jobtest.Command(t, args...)
		job.Dir = dir
		job.Run().Ended(t, 1, file+": "+noSpace)
	}
}

func TestLostOutputIsAnError(t *testing.T) {
	t.Parallel()
	full, err := os.OpenFile(filepath.Join(onFullDisk(t, "out"), "out"), os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer full.Close()
	for line, code := range map[string]int{"info": 1, "-h": 1, "-dry-run true": usageCode, "bench memcpy -sizes 8 -time 1ms": 1} {
		job := jobtest.Command(t, strings.Fields(line)...)
		job.Stdout = full
		job.Run().Ended(t, code, noSpace)
	}
}
