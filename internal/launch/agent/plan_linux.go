package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/job/pmi"
	"github.com/shmcomm/shmcomm/internal/launch/wire"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// outerJob holds the prefixes of variables that would tie a rank to the job of
// some launcher that shmrun itself runs under.
var outerJob = []string{
	"PMI_", "PMIX_", "OMPI_COMM_WORLD_", "MPI_LOCALRANKID=", "MPI_LOCALNRANKS=",
	job.EnvAddr + "=", job.EnvSecret + "=", job.EnvJoined + "=",
	job.EnvTrace + "=", job.EnvStats + "=", job.EnvCPUProfile + "=", job.EnvMemProfile + "=",
}

// minProcs keeps a rank's other goroutines running while one spins in a wait.
const minProcs = 2

// A plan is what the ranks of a host have in common.
type plan struct {
	job     *wire.Job
	program string
	env     variables
	cores   []int  // CPUs to bind to, by seat
	scratch string // a directory to remove at the end, if any
}

// newPlan also moves the agent to the ranks' directory and gives it their PATH.
func newPlan(part *wire.Job) (*plan, error) {
	p := &plan{job: part, env: variables{}}
	p.env.set(slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return slices.ContainsFunc(outerJob, func(start string) bool { return strings.HasPrefix(entry, start) })
	}))
	p.env.set(part.Env)

	if part.Dir != "" {
		if err := os.Chdir(part.Dir); err != nil {
			return nil, fmt.Errorf("-wdir: %w", err)
		}
		p.env["PWD"] = part.Dir
	} else if os.Chdir(part.LaunchDir) == nil {
		p.env["PWD"] = part.LaunchDir
	}
	if err := p.findProgram(); err != nil {
		return nil, err
	}

	usable := sys.UsableCPUs()
	share := usable / part.MachineRanks
	if part.Bind {
		p.cores, share = coresFirst(), 1
	}
	if p.env["GOMAXPROCS"] == "" {
		p.env["GOMAXPROCS"] = strconv.Itoa(max(share, minProcs))
	}
	maps.Copy(p.env, variables{
		job.EnvSize:      strconv.Itoa(part.Size),
		job.EnvLocalSize: strconv.Itoa(len(part.Ranks)),
		job.EnvHost:      part.Label,
		job.EnvCPUs:      fmt.Sprintf("%d,%d", usable, part.MachineRanks),
		pmi.EnvSize:      strconv.Itoa(part.Size),
		pmi.EnvFD:        strconv.Itoa(pmiFD),
		job.EnvControlFD: strconv.Itoa(controlFD),
	})
	p.makeScratch()
	return p, nil
}

// environment is all that the host's rank at position local gets.
func (p *plan) environment(local int) []string {
	spec := p.job.Ranks[local]
	env := maps.Clone(p.env)
	env.set(spec.Env)
	env[job.EnvRank] = strconv.Itoa(spec.Number)
	env[job.EnvLocalRank] = strconv.Itoa(local)
	env[pmi.EnvRank] = strconv.Itoa(spec.Number)
	list := make([]string, 0, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

// findProgram looks as a shell would, then in the ranks' directory as mpirun
// does, then where the command was typed.
func (p *plan) findProgram() error {
	if err := os.Setenv("PATH", p.env["PATH"]); err != nil {
		return err
	}
	name := p.job.Argv[0]
	candidates := []string{name}
	if !filepath.IsAbs(name) {
		candidates = append(candidates, "./"+name, filepath.Join(p.job.LaunchDir, name))
	}
	var cause error = errNoProgram
	for _, candidate := range candidates {
		path, err := exec.LookPath(candidate)
		if err == nil || errors.Is(err, exec.ErrDot) {
			p.program = path
			return nil
		}
		if cause == errNoProgram && !errors.Is(err, exec.ErrNotFound) && !errors.Is(err, fs.ErrNotExist) {
			cause = errors.Unwrap(err)
		}
	}
	return &programError{name, cause}
}

// makeScratch gives "go run" a folder for its build directory, which it leaves
// behind when it is killed. If that fails, go uses its default.
func (p *plan) makeScratch() {
	if filepath.Base(p.program) == "go" && p.env["GOTMPDIR"] == "" {
		p.scratch, _ = os.MkdirTemp("", "shmrun")
		p.env["GOTMPDIR"] = p.scratch
	}
}

func (p *plan) removeScratch() {
	if p != nil && p.scratch != "" {
		os.RemoveAll(p.scratch)
	}
}

type variables map[string]string

func (v variables) set(entries []string) {
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		v[name] = value
	}
}

var errNoProgram = errors.New("no such program")

// A programError says why the user's program cannot be run.
type programError struct {
	name  string
	cause error
}

func (e *programError) Error() string { return fmt.Sprintf("cannot run %q: %v", e.name, e.cause) }

// exitCode is the one that a shell would give.
func (e *programError) exitCode() int {
	if e.cause == errNoProgram {
		return wire.CodeNotFound
	}
	return wire.CodeCannotRun
}
