package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
	"github.com/shmcomm/shmcomm/join"
)

func TestMain(m *testing.M) { jobtest.Main(m, nil) }

func start(t *testing.T, ranks, name, role string) *jobtest.Job {
	program := jobtest.Build(t, "examples/clientserver")
	return jobtest.Command(t, "-n", ranks, "-iface", "127.0.0.0/8", program, "-name", name, role).Start()
}

func awaitPublished(t *testing.T, name string) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, err := join.Lookup(ctx, name); err != nil {
		t.Fatal(err)
	}
}

func expectMeeting(t *testing.T, server, client *jobtest.Job) {
	out := client.Wait().Succeeded(t)
	for _, want := range []string{"2 squared is 4", "3 squared is 9", "4 squared is 16", "5 ranks met"} {
		if !strings.Contains(out, want) {
			t.Errorf("the client printed no %q:\n%s", want, out)
		}
	}
	if out := server.Wait().Succeeded(t); out != "5 ranks met\n" {
		t.Errorf("the server printed %q", out)
	}
}

func TestClientMayStartFirst(t *testing.T) {
	name := rand.Text()
	client := start(t, "3", name, "client")
	client.Until("its ranks run", func() bool { return len(client.Processes()) > 3 })
	expectMeeting(t, start(t, "2", name, "server"), client)
}

// hasEnded reports whether a process is gone, or only a zombie, and so has closed its sockets.
func hasEnded(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return err != nil || strings.Contains(string(status), "State:\tZ") && strings.Contains(string(status), "Threads:\t1\n")
}

func TestNameOfAKilledServerCanBeUsedAgain(t *testing.T) {
	name := rand.Text()
	killed := start(t, "2", name, "server")
	awaitPublished(t, name)
	processes := killed.Processes()
	killed.Signal(syscall.SIGKILL)
	killed.Wait() // it loses sight of a process once the first thread begins to exit
	for _, p := range processes {
		killed.Until("every thread to end", func() bool { return hasEnded(p.ID) })
	}

	server := start(t, "2", name, "server")
	awaitPublished(t, name)
	expectMeeting(t, server, start(t, "3", name, "client"))
}
