package boot

import (
	"context"
	"fmt"
	"os"
	"strconv"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/job/control"
)

// A Spawned is a rank of a job that its rank 0 starts, on one host. It takes no
// notice of launchers' variables, which can only be those of an outer job.
type Spawned struct {
	Rank, Size int
	Secret     string // one word
}

const spawnedFormat = "%d %d %d %s"

// Variable tells a new process that it is s, and where its socket to rank 0 is.
func (s Spawned) Variable(controlFD int) string {
	return job.EnvSpawned + "=" + fmt.Sprintf(spawnedFormat, controlFD, s.Rank, s.Size, s.Secret)
}

// claimSpawned removes Variable, which leaves the environment as rank 0 has it.
// A variable that came without its socket was meant for another process.
func claimSpawned() (*Spawned, *os.File) {
	text := os.Getenv(job.EnvSpawned)
	os.Unsetenv(job.EnvSpawned)
	var s Spawned
	var fd int
	if _, err := fmt.Sscanf(text, spawnedFormat, &fd, &s.Rank, &s.Size, &s.Secret); err != nil {
		return nil, nil
	}
	if socket := claimSocket(strconv.Itoa(fd)); socket != nil {
		return &s, socket
	}
	return nil, nil
}

// Worker returns the rank that this process was spawned as, or nil.
func Worker() *Spawned { return inherited.spawned }

// Join is the function Join for rank 0, whose process may be in any number of jobs.
func (s Spawned) Join(ctx context.Context, toLauncher *control.Conn, segmentSize func(localRanks int) int) (*Job, error) {
	joined, err := joinAs(ctx, inheritance{spawned: &s}, toLauncher, segmentSize)
	if err == nil {
		joined.LauncherPID = 0 // a process names one tracer, for good, and that is not this job's to choose
	}
	return joined, err
}

// readSpawned waits for no latecomer to a failed start-up, since rank 0 ends them.
func (p *plan) readSpawned(s *Spawned) {
	p.rank, p.size, p.secret = s.Rank, s.Size, s.Secret
	p.oneHost, p.hostLabel, p.latecomerWait = true, "", 0
}
