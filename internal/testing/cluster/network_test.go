//go:build cluster && linux

package cluster

import (
	"fmt"
	"strings"
	"testing"
)

// byHand starts a rank on each listed host, with no launcher. Every host has
// the same name, and rank 0 starts last. A rank's entry may go on to set variables.
func byHand(t *testing.T, ranks []string, command ...string) []*run {
	runs := make([]*run, len(ranks))
	for rank := len(ranks) - 1; rank >= 0; rank-- {
		host, more, _ := strings.Cut(ranks[rank], " ")
		env := fmt.Sprintf("%s SHMCOMM_RANK=%d SHMCOMM_SIZE=%d %s", meetAt(7000), rank, len(ranks), more)
		runs[rank] = start(t, on(host, words(env, command...)...))
	}
	return runs
}

func allSucceed(runs []*run) (output string) {
	for _, r := range runs {
		output += r.succeeds()
	}
	return output
}

func TestSolverByHand(t *testing.T) {
	checkSolved(t, allSucceed(byHand(t, []string{"a", "b", "a", "c"}, solver()...)))
}

// Ranks beside rank 0 can reach it by addresses that are useless to the rest.
func TestEveryRankIsReachableHoweverItFoundRankZero(t *testing.T) {
	ranks := []string{"a", "a SHMCOMM_ADDR=127.0.0.1:7000", "a SHMCOMM_ADDR=198.51.100.1:7000", "b", "c SHMCOMM_IFACE=eth0"}
	checkPlaces(t, allSucceed(byHand(t, ranks, probe, "where")), 5, 3)
}

func TestRanksWaitForRankZerosNameToResolve(t *testing.T) {
	const late = " SHMCOMM_ADDR=late:7000"
	runs := byHand(t, []string{"a" + late, "b" + late}, probe, "where")
	byHand(t, []string{"c", "c" + late + " SHMCOMM_JOIN_TIMEOUT=0.3"}, probe, "where")[1].fails("lookup late")
	if err := shell(`echo "192.0.2.1 late" >>/run/hosts`); err != nil {
		t.Fatal(err)
	}
	checkPlaces(t, allSucceed(runs), 2, 2)
}

func TestWithNoLauncherEveryRankNamesTheKilledOne(t *testing.T) {
	runs := byHand(t, []string{"a", "b", "b", "c"}, probe, "reduce")
	for _, r := range runs {
		r.processes(1)
	}
	runs[2].cmd.Process.Kill()
	for _, rank := range []int{0, 1, 3} {
		runs[rank].fails(`rank 2\b`)
	}
}

var impatientPair = []string{"a SHMCOMM_LINK_TIMEOUT=4s", "b SHMCOMM_LINK_TIMEOUT=4s"}

func TestASilentLinkFailsBothSides(t *testing.T) {
	for _, mode := range []string{"reduce", "wait"} {
		t.Run(mode, func(t *testing.T) {
			runs := byHand(t, impatientPair, probe, mode)
			for _, r := range runs {
				r.processes(1)
			}
			const silence = "add table inet silence; add chain inet silence in { type filter hook input priority 0; policy drop; }"
			for _, host := range []string{"a", "b"} {
				start(t, on(host, "nft", silence)).succeeds()
				defer func() { start(t, on(host, "nft", "delete table inet silence")).succeeds() }()
			}
			runs[0].fails(`rank 1\b`)
			runs[1].fails(`rank 0\b`)
		})
	}
}

func TestARankThatOnlyComputesIsNotDeclaredDead(t *testing.T) {
	allSucceed(byHand(t, impatientPair, probe, "compute", "9s"))
}

func TestNeitherDevShmNorTMPDIRIsNeeded(t *testing.T) {
	tmp := t.TempDir() + "/" + strings.Repeat("x", 200)
	for name, mounts := range map[string]string{
		"tiny and full": `mount -t tmpfs -o size=4k tmpfs /dev/shm; head -c 4096 /dev/zero >/dev/shm/full`,
		"read-only":     `mount -t tmpfs -o ro tmpfs /dev/shm; mount -t tmpfs -o ro tmpfs "$TMPDIR"`,
	} {
		t.Run(name, func(t *testing.T) {
			script := `mkdir -p "$TMPDIR"; ` + mounts + `; shmrun -n 8 "$0" large`
			output := start(t, words("env", "TMPDIR="+tmp, "unshare", "--mount", "sh", "-ec", script, probe)).succeeds()
			if strings.Count(output, "all sums are right\n") != 8 {
				t.Error(output)
			}
		})
	}
}
