//go:build cluster && linux

package cluster

import (
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
)

// capture returns all that crosses host b's link while command runs.
func capture(t *testing.T, command []string) string {
	tcpdump := start(t, words("tcpdump -i to-b -B 65536 -U -w -"))
	await := func(text string) {
		tcpdump.eventually(text, func() bool { return strings.Contains(tcpdump.output(), text) })
	}
	await("listening on to-b")
	start(t, command).succeeds()

	// Packets are captured in order, so once this one shows, all of the job's have.
	const last = "the last packet"
	conn, err := net.Dial("udp", "b:9")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Write([]byte(last)); err != nil {
		t.Fatal(err)
	}
	await(last)
	tcpdump.cmd.Process.Signal(syscall.SIGINT)
	packets := tcpdump.succeeds()
	if !strings.Contains(packets, "\n0 packets dropped by kernel") {
		t.Fatalf("the capture is not whole: %q", packets[max(0, len(packets)-200):])
	}
	return packets
}

func TestACaptureShowsNoDataUnlessEncryptionIsOff(t *testing.T) {
	need(t, startSSH)
	// The first is from start-up, and the rest are the probe's.
	texts := []string{`"Layout"`, "a short message", "a long message", "a value", "a broadcast"}
	for _, job := range []struct {
		launcher string
		readable bool
	}{
		{"shmrun -H a,b", false},
		{"shmrun -H a,b -encrypt env -u SHMCOMM_ENCRYPT", false},
		{"shmrun -H a,b -encrypt=false", true},
		{"mpiexec.hydra -hosts a,b -n 2", false},
		{"SHMCOMM_ENCRYPT=off mpiexec.hydra -hosts a,b -n 2", true},
	} {
		t.Run(job.launcher, func(t *testing.T) {
			packets := capture(t, words("env -u SHMCOMM_ENCRYPT "+job.launcher, probe, "talk"))
			if len(packets) < 1<<20 {
				t.Errorf("%d bytes were captured, which is less than the long message", len(packets))
			}
			for _, text := range texts {
				if found := strings.Contains(packets, text); found != job.readable {
					t.Errorf("%s is in the capture: %v", text, found)
				}
			}
		})
	}
}

func TestASecretFileWorksUnderEveryLauncherAndStaysOffTheNetwork(t *testing.T) {
	const content = "known only from the file"
	if err := os.WriteFile(inDir("job-secret"), []byte(content+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, l := range []launcher{
		{"shmrun", startSSH, "shmrun -H a,b", 2},
		{"shmrun through srun", startSlurm, "salloc -w a,b -n 2 shmrun -H a,b", 2},
		{"mpiexec", startSSH, "mpiexec.hydra -hosts a,b -n 2", 2},
		{"mpirun", startSSH, "SHMCOMM_ADDR=a:7010 mpirun.openmpi --allow-run-as-root -H a,b -x SHMCOMM_ADDR -x SHMCOMM_SECRET_FILE", 2},
		{"srun with PMI", startSlurm, "srun --mpi=pmi2 -w a,b -n 2", 2},
		{"srun", startSlurm, "SHMCOMM_ADDR=a:7011 srun -w a,b -n 2", 2},
	} {
		t.Run(l.name, func(t *testing.T) {
			need(t, l.needs)
			with := func(file string) []string {
				return words("env SHMCOMM_SECRET_FILE="+inDir(file)+" "+l.command, probe, "talk")
			}
			if strings.Contains(capture(t, with("job-secret")), content) {
				t.Error("the secret crossed the network")
			}
			start(t, with("absent")).fails("SHMCOMM_SECRET_FILE=.*no such file")
		})
	}
}
