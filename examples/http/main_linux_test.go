package main

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func TestMain(m *testing.M) { jobtest.Main(m, map[string]func(){"http": main}) }

func TestAClientReachesAServerThatWasStartedApart(t *testing.T) {
	name, text := filepath.Join(t.TempDir(), "s"), strings.Repeat("word ", 20_000)
	command := func(args ...string) *jobtest.Job {
		return jobtest.Launcher(t, jobtest.Self(), append([]string{"http", "-name", name}, args...)...)
	}
	for range 2 { // the second server finds the path that the first has left
		server := command("-serve").Start()
		server.Await("serving at", 1)
		if got := command(text).Run().Succeeded(t); got != strings.ToUpper(text)+"\n" {
			t.Errorf("got %d bytes: %.40q", len(got), got)
		}
		command("-serve").Run().Ended(t, 1, "listen shm", "address already in use")
		server.Signal(syscall.SIGKILL)
		server.Wait()
		command("again").Run().Ended(t, 1, "dial shm", "connection refused")
	}
}
