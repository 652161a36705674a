//go:build cluster && linux

package cluster

import (
	"path/filepath"
	"strings"
	"testing"
)

// Ranks that are cut off take the others for dead, just as the others do them. Where
// the launcher has a way to them besides the ranks' network, it hears both sides.
func TestAPoolOutlivesAWorkerThatIsCutOff(t *testing.T) {
	need(t, startSSH)
	const down, up = "ip link set eth0 down", "ip link set eth0 up"
	for _, c := range []struct {
		name, rsh, hosts string
		cut, mend        string // commands for host b
		workers          int
		lost             string
	}{
		{"from the launcher too", "ssh", "a,b,c", down, up, 2, "rank 1"},
		{"from all ranks", "ip netns exec", "a,b,c", down, up, 2, "rank 1"},
		{"with its neighbor", "ip netns exec", "a:2,b:2,c:2", down, up, 5, "ranks 2-3"},
		{"from rank 0 only", "ssh", "a,b,c", "ip route add blackhole 192.0.2.1", "ip route del blackhole 192.0.2.1", 2, "rank 1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			folder := t.TempDir()
			job := start(t, words("shmrun -keep-going -x SHMCOMM_LINK_TIMEOUT=4s -H", c.hosts, "-rsh", c.rsh, farm, folder))
			pids := job.processes(c.workers)
			start(t, on("b", words(c.cut)...)).succeeds()
			defer func() { start(t, on("b", words(c.mend)...)).succeeds() }()
			// The healthy workers stay busy until the launcher has made up its mind.
			start(t, words("touch", filepath.Join(folder, "b"))).succeeds()
			job.eventually("a word from shmrun", func() bool { return strings.Contains(job.output(), "shmrun:") })
			start(t, words("touch", filepath.Join(folder, "a"), filepath.Join(folder, "c"))).succeeds()

			job.fails("the job lost " + c.lost + " on the way")
			if !strings.Contains(job.output(), "100 results\n") || strings.Contains(job.output(), "shmrun: rank 0") {
				job.fatal("the pool did not finish")
			}
			job.leavesNone(pids)
		})
	}
}
