// Package job holds what shmrun and the library must agree on: every
// variable's name and default, and the limits. The packages below it start a
// job, and this one imports nothing of the project's.
package job

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// Variables that tell a rank its place. A launcher sets them, or the user does.
const (
	EnvRank       = "SHMCOMM_RANK"
	EnvSize       = "SHMCOMM_SIZE"
	EnvLocalRank  = "SHMCOMM_LOCAL_RANK"
	EnvLocalSize  = "SHMCOMM_LOCAL_SIZE"
	EnvAddr       = "SHMCOMM_ADDR"        // rank 0's host:port
	EnvSecret     = "SHMCOMM_SECRET"      // shared by the job's ranks and nobody else
	EnvSecretFile = "SHMCOMM_SECRET_FILE" // a file on each host, mixed into the job's secret
	EnvHost       = "SHMCOMM_HOST"        // ranks whose labels differ share no segment
	EnvCPUs       = "SHMCOMM_CPUS"        // "<CPUs>,<ranks>" on this machine, from shmrun
	EnvJoined     = "SHMCOMM_JOINED"      // set by a rank, for its children
	EnvSpawned    = "SHMCOMM_SPAWNED"     // all that a worker of package spawn needs; it removes it
	EnvAttempt    = "SHMCOMM_ATTEMPT"     // how often shmrun has started the job before
)

// Variables with which the user tunes a job.
const (
	EnvIface       = "SHMCOMM_IFACE"
	EnvPorts       = "SHMCOMM_PORTS"   // the range that TCP listeners keep to
	EnvEncrypt     = "SHMCOMM_ENCRYPT" // "off" leaves TCP connections in clear
	EnvLinkTimeout = "SHMCOMM_LINK_TIMEOUT"
	EnvJoinTimeout = "SHMCOMM_JOIN_TIMEOUT"
	EnvSingleCopy  = "SHMCOMM_SINGLE_COPY" // "off" forbids copying straight between processes
	EnvAlgorithm   = "SHMCOMM_ALGORITHM"   // algorithms to use wherever they can do the job
)

// The defaults of EnvLinkTimeout and EnvJoinTimeout.
const (
	DefaultLinkTimeout = 30 * time.Second
	DefaultJoinTimeout = 5 * time.Minute
)

// SlowStart is how long start-up waits before it says for whom.
const SlowStart = 10 * time.Second

// Variables through which shmrun passes its flags to the library.
const (
	EnvControlFD  = "SHMCOMM_CONTROL_FD" // the rank's end of a socket to shmrun
	EnvKeepGoing  = "SHMCOMM_KEEP_GOING" // "1": the job outlives any rank but 0
	EnvTrace      = "SHMCOMM_TRACE"      // "1": send events
	EnvStats      = "SHMCOMM_STATS"      // "1": send totals
	EnvCPUProfile = "SHMCOMM_CPUPROFILE" // the file for this rank's CPU profile
	EnvMemProfile = "SHMCOMM_MEMPROFILE" // the file for this rank's heap profile
)

// SingleCopyAllowed reads EnvSingleCopy.
func SingleCopyAllowed() (bool, error) { return readSwitch(os.Getenv, EnvSingleCopy, true) }

// Switch is how a variable that is on or off spells a value.
func Switch(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

func readSwitch(getenv func(string) string, name string, unset bool) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(getenv(name))) {
	case "":
		return unset, nil
	case "on":
		return true, nil
	case "off":
		return false, nil
	default:
		return false, fmt.Errorf("%s=%q: want on or off", name, getenv(name))
	}
}
