//go:build cluster && linux

package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestManyHostsBehindOneJumpHost(t *testing.T) {
	need(t, startSSH)
	const jump = "ssh -J c:2200 -o HostName=a"
	output := start(t, words("env SHMCOMM_JOIN_TIMEOUT=1m shmrun -H n[1-24] -rsh", jump, probe, "where")).succeeds()
	checkPlaces(t, output, 24, 24)
	if log, _ := os.ReadFile(inDir("daemons.log")); !strings.Contains(string(log), "MaxStartups") {
		t.Error("the jump host dropped no connection")
	}

	// What waiting cannot mend must fail long before this timeout.
	start(t, words("env SHMCOMM_JOIN_TIMEOUT=1h shmrun -H a -rsh", "ssh -J c:2200 -p 9", "true")).fails("open failed")
	start(t, words("env SHMCOMM_JOIN_TIMEOUT=1h shmrun -H a -rsh", "ssh -J nobody@c:2200", "true")).fails("Permission denied")
}

func TestSSHWithAForcedTerminal(t *testing.T) {
	need(t, startSSH)
	settings := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(settings, []byte("Include "+inDir("ssh-config")+"\nRequestTTY force\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	checkPlaces(t, start(t, words("shmrun -H a,b -rsh", "ssh -F "+settings, probe, "where")).succeeds(), 2, 2)
	start(t, words("shmrun -H a -rsh", "ssh -tt", "true")).fails("has a terminal")
}

func TestSSHAsksForNoPasswordInAWindow(t *testing.T) {
	need(t, startSSH)
	askpass := filepath.Join(t.TempDir(), "askpass")
	if err := os.WriteFile(askpass, []byte("#!/bin/sh\ntouch \"$0.asked\"\nexit 1\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	const noKey = "ssh -o BatchMode=no -o PubkeyAuthentication=no -o NumberOfPasswordPrompts=1"
	start(t, words("env DISPLAY=:9 SSH_ASKPASS="+askpass+" shmrun -H a -rsh", noKey, "true")).fails("Permission denied")
	if _, err := os.Stat(askpass + ".asked"); err == nil {
		t.Error("ssh ran the askpass program")
	}
}

func TestAPortAndAShmrunInTheRemoteHome(t *testing.T) {
	need(t, startSSH)
	output := start(t, words("shmrun -remote-shmrun ~/shmrun -H", "c port=2200", "printenv", "SSH_CONNECTION")).succeeds()
	if !strings.HasSuffix(output, " 2200\n") {
		t.Errorf("the rank came through %q", output)
	}
}
