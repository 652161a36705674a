package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func init() {
	programs["slow-3"] = func() {
		comm.Main(func(ctx context.Context, c *comm.Comm) error {
			if len(os.Args) > 1 { // a listener that hears nothing until the end
				idle, stop := context.WithCancel(ctx)
				var listening sync.WaitGroup
				listening.Go(func() { _, _, _ = comm.RecvValue[int](idle, c, comm.AnySource, 0) })
				defer listening.Wait()
				defer stop()
			}
			for range 10 {
				if c.Rank() == 3 {
					time.Sleep(50 * time.Millisecond)
				}
				if _, err := coll.AllreduceValue(ctx, c, 1, coll.Sum); err != nil {
					return err
				}
			}
			return nil
		})
	}
	programs["idle"] = func() {
		comm.Main(func(ctx context.Context, c *comm.Comm) error {
			if _, err := coll.AllreduceValue(ctx, c, 1, coll.Sum); err != nil {
				return err
			}
			fmt.Println("up")
			time.Sleep(time.Hour)
			return nil
		})
	}
}

// wantCalls checks that a trace parses, and that each of ranks made a call.
func wantCalls(t *testing.T, path, call string, ranks ...int) {
	t.Helper()
	var trace struct {
		TraceEvents []struct {
			Name string
			Pid  int
			Args struct{ Bytes int }
		}
	}
	data, _ := os.ReadFile(path)
	if err := json.Unmarshal(data, &trace); err != nil {
		t.Fatal(err)
	}
	called := map[int]bool{}
	for _, e := range trace.TraceEvents {
		called[e.Pid-1] = called[e.Pid-1] || e.Name == call && e.Args.Bytes > 0
	}
	for _, rank := range ranks {
		if !called[rank] {
			t.Errorf("no %s for rank %d in\n%.500s", call, rank, data)
		}
	}
}

func TestTraceOfTheSolver(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		path := filepath.Join(t.TempDir(), "trace.json")
		jobtest.Run(t, append(where, "-n", "3", "-iface", "lo", "-trace", path, jobtest.Build(t, "examples/cg"))...).Succeeded(t)
		wantCalls(t, path, "AllreduceValue", 0, 1, 2)
	})
}

// It is not parallel, since a failing job gives its ranks little time to send their traces.
func TestTraceOfAFailedJob(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace.json")
	jobtest.Run(t, "-n", "4", "-trace", path, jobtest.Self(), "kill").Ended(t, 137)
	wantCalls(t, path, "Allreduce", 0, 1, 3)
}

func TestStatsNameTheSlowRank(t *testing.T) {
	for _, layout := range layouts {
		jobtest.Run(t, append(layout, "-stats", jobtest.Self(), "slow-3")...).Ended(t, 0, "straggler: rank 3 ")
		jobtest.Run(t, append(layout, "-stats", jobtest.Self(), "slow-3", "listening")...).Ended(t, 0, "straggler: rank 3 ")
	}
}

func gunzip(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

func wantProfiles(t *testing.T, dir string, names ...string) {
	t.Helper()
	if files, _ := os.ReadDir(dir); len(files) != len(names) {
		t.Errorf("got %v, want %v", files, names)
	}
	for _, name := range names {
		if data, err := gunzip(filepath.Join(dir, name)); err != nil || !bytes.Contains(data, []byte("space")) && !bytes.Contains(data, []byte("cpu")) {
			t.Errorf("%s is not a whole profile: %v", name, err)
		}
		if !jobtest.Thorough() {
			continue // go has to build pprof first
		}
		out, err := exec.Command("go", "tool", "pprof", "-top", "-symbolize=none", filepath.Join(dir, name)).CombinedOutput()
		if err != nil || !strings.Contains(string(out), "Type: ") {
			t.Errorf("%s: %v\n%s", name, err, out)
		}
	}
}

func TestProfilesOpenInPprof(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	job := jobtest.Command(t, "-n", "3", "-wdir", "/", "-cpuprofile", "cpu", "-memprofile", "mem", "-profile-ranks", "1-2", jobtest.Self(), "hello")
	job.Dir = dir
	job.Run().Succeeded(t)
	wantProfiles(t, dir, "cpu.1.pprof", "cpu.2.pprof", "mem.1.pprof", "mem.2.pprof")
}

func TestInterruptedJobStillReports(t *testing.T) {
	dir, trace := t.TempDir(), filepath.Join(t.TempDir(), "trace.json")
	job := jobtest.Command(t, "-n", "2", "-trace", trace, "-stats", "-cpuprofile", filepath.Join(dir, "cpu"), jobtest.Self(), "idle").Start()
	job.Await("up", 2)
	job.Signal(os.Interrupt)
	job.Wait().Ended(t, 130, "waited for")
	wantCalls(t, trace, "AllreduceValue", 0, 1)
	wantProfiles(t, dir, "cpu.0.pprof")
}
