package launch

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shmcomm/shmcomm/internal/job"
)

// encryption is the job's value of job.EnvEncrypt, given what the flags and
// shmrun's own variables have put in env.
func (c *Config) encryption(env []string) string {
	return cmp.Or(strings.TrimSpace(setting(env, job.EnvEncrypt)), setting(c.assignments(), job.EnvEncrypt), job.Switch(true))
}

// assignments returns the variables of a job whose one command is "env NAME=value
// ... program". Unlike a script's, they are in the user's sight, as those of -x are.
func (c *Config) assignments() []string {
	if len(c.Programs) != 1 {
		return nil
	}
	argv := c.Programs[0].Argv
	if len(argv) == 0 || filepath.Base(argv[0]) != "env" {
		return nil
	}
	end := slices.IndexFunc(argv[1:], func(arg string) bool { return !strings.Contains(arg, "=") })
	return argv[1:][:max(end, 0)]
}

// checkEncryption ends a job of several hosts if a rank's setting is not shmrun's.
// The ranks cannot tell that themselves when a wrapper has changed it for them all.
func (j *launcher) checkEncryption(rank int, encrypts bool) {
	if len(j.hosts) == 1 || encrypts == j.network.Encrypt {
		return
	}
	would, advice := "would encrypt", "give shmrun and the ranks the same setting"
	if !encrypts {
		would, advice = "would not encrypt", "to run in clear, give shmrun -encrypt=false"
	}
	j.final = true
	j.ledger.Fault(rank, fmt.Sprintf("%s, though shmrun set %s=%s: a wrapper has changed that, or the program was built with another release; %s",
		would, job.EnvEncrypt, job.Switch(j.network.Encrypt), advice), 1)
}

// refused reports whether a rank is at fault before it has started. It gets no
// answer from PMI, and so no rank opens a connection while the job is ending.
func (j *launcher) refused(rank int) bool {
	r := &j.ledger.Ranks[rank]
	return r.Joined && !r.Started && j.ledger.AtFault(rank)
}
