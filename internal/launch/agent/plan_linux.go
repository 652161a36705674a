package agent

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/job/pmi"
	"github.com/shmcomm/shmcomm/internal/launch/process"
	"github.com/shmcomm/shmcomm/internal/launch/wire"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// outerJob holds the prefixes of variables that would tie a rank to the job of
// some launcher that shmrun itself runs under.
var outerJob = []string{
	"PMI_", "PMIX_", "OMPI_COMM_WORLD_", "MPI_LOCALRANKID=", "MPI_LOCALNRANKS=",
	job.EnvAddr + "=", job.EnvSecret + "=", job.EnvJoined + "=",
	job.EnvKeepGoing + "=", job.EnvTrace + "=", job.EnvStats + "=", job.EnvCPUProfile + "=", job.EnvMemProfile + "=",
}

// A plan is how to start each rank of a host.
type plan struct {
	job        *wire.Job
	commands   []command // for each of job.Ranks
	usableCPUs int
	cpus       [][]int // to bind to, by seat; nil if the ranks are free
	scratch    string  // a directory to remove at the end, if any
}

// A command is ready to run. Ranks of one program share its env.
type command struct {
	path string // it may be relative to dir
	argv []string
	dir  string
	env  variables
}

// newPlan finds every program before any starts. It changes the agent's directory and PATH.
func newPlan(part *wire.Job) (p *plan, err error) {
	p = &plan{job: part, usableCPUs: sys.UsableCPUs()}
	if part.Bind.To != "" {
		if p.cpus, err = divideCPUs(os.DirFS("/"), sys.AllowedCPUs(), part.Bind, part.MachineRanks); err != nil {
			return nil, err
		}
	}
	defaultDir := part.LaunchDir
	if os.Chdir(defaultDir) != nil {
		if defaultDir, err = os.Getwd(); err != nil {
			return nil, err
		}
	}
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return slices.ContainsFunc(outerJob, func(start string) bool { return strings.HasPrefix(entry, start) })
	})
	programs := map[int]command{} // only this host's, since it may lack the others
	for _, spec := range part.Ranks {
		c, found := programs[spec.Program]
		if !found {
			program := part.Programs[spec.Program]
			c = command{argv: program.Argv, dir: cmp.Or(program.Dir, defaultDir), env: variables{}}
			c.env.set(slices.Concat(inherited, part.Env, program.Env, []string{"PWD=" + c.dir}))
			if err := c.find(part.LaunchDir); err != nil {
				return nil, err
			}
			programs[spec.Program] = c
		}
		if len(spec.Wrapper) > 0 {
			c.argv = slices.Concat(spec.Wrapper, []string{c.path}, c.argv[1:])
			if err := c.find(part.LaunchDir); err != nil {
				return nil, err
			}
		}
		p.commands = append(p.commands, c)
	}
	for _, c := range programs {
		p.giveScratch(c)
	}
	return p, nil
}

// find sets c.path.
func (c *command) find(launchDir string) (err error) {
	if err := os.Chdir(c.dir); err != nil {
		return fmt.Errorf("-wdir: %w", err)
	}
	if err := os.Setenv("PATH", c.env["PATH"]); err != nil {
		return err
	}
	if c.path, err = findProgram(c.argv[0], launchDir); err != nil {
		return err
	}
	if err := checkLineEnds(c.path); err != nil {
		return &programError{c.argv[0], err}
	}
	return nil
}

// environment is all that the host's rank at position local gets.
func (p *plan) environment(local int) []string {
	part, spec := p.job, p.job.Ranks[local]
	env := maps.Clone(p.commands[local].env)
	env.set(spec.Env)
	if env["GOMAXPROCS"] == "" {
		procs := process.Procs(p.usableCPUs, part.MachineRanks)
		if p.cpus != nil {
			procs = process.Procs(min(len(p.cpus[spec.Seat]), p.usableCPUs), 1)
		}
		env["GOMAXPROCS"] = strconv.Itoa(procs)
	}
	maps.Copy(env, variables{
		job.EnvRank:      strconv.Itoa(spec.Number),
		job.EnvSize:      strconv.Itoa(part.Size),
		job.EnvLocalRank: strconv.Itoa(local),
		job.EnvLocalSize: strconv.Itoa(len(part.Ranks)),
		job.EnvHost:      part.Label,
		job.EnvAttempt:   strconv.Itoa(part.Attempt),
		job.EnvCPUs:      fmt.Sprintf("%d,%d", p.usableCPUs, part.MachineRanks),
		job.EnvBatchJob:  job.BatchJob(os.Getenv),
		job.EnvControlFD: strconv.Itoa(process.ControlFD),
		pmi.EnvRank:      strconv.Itoa(spec.Number),
		pmi.EnvSize:      strconv.Itoa(part.Size),
		pmi.EnvFD:        strconv.Itoa(process.PMIFD),
	})
	list := make([]string, 0, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

// giveScratch gives "go run" a folder for its build directory, which it leaves
// behind when it is killed. If that fails, go uses its default.
func (p *plan) giveScratch(c command) {
	if filepath.Base(c.path) != "go" || c.env["GOTMPDIR"] != "" {
		return
	}
	if p.scratch == "" {
		p.scratch, _ = os.MkdirTemp("", "shmrun")
	}
	c.env["GOTMPDIR"] = p.scratch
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
