package launch

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/launch/hostfile"
	"github.com/shmcomm/shmcomm/internal/launch/wire"
)

// tuning lists the user's variables that reach other hosts without -x.
var tuning = []string{
	job.EnvSingleCopy, job.EnvAlgorithm, job.EnvLinkTimeout, job.EnvJoinTimeout, job.EnvIface, job.EnvEncrypt, job.EnvPorts,
	job.EnvSecretFile, "GOMAXPROCS", "GOGC", "GOMEMLIMIT", "GODEBUG", "GOTRACEBACK", "GORACE",
}

// plan divides an attempt among the hosts that get ranks, and returns each rank's host.
func plan(c *Config, p *placement, attempt int) (hosts []*host, hostOf []*host, err error) {
	common, err := c.common(len(p.hostOf), attempt)
	if err != nil {
		return nil, nil, err
	}
	programOf := c.programOf(len(p.hostOf))
	byPosition := map[int]*host{}
	var here *host // all of this machine's names stand for one host
	for rank, position := range p.hostOf {
		h := byPosition[position]
		if h == nil {
			local := c.Simulate || p.isLocal(p.hosts[position])
			h = here
			if h == nil || !local {
				h = &host{Host: p.hosts[position], index: len(hosts), part: common}
				h.part.Label = h.Name
				hosts = append(hosts, h)
			}
			if !local {
				err = h.makeRemote(c, p.allocation)
			} else if !c.Simulate {
				here = h
			}
			byPosition[position] = h
		}
		if err == nil {
			err = h.add(c, rank, programOf[rank])
		}
		if err != nil {
			return nil, nil, err
		}
		hostOf = append(hostOf, h)
	}
	switch reader := hostOf[c.StdinRank]; {
	case c.NoStdin:
	case reader.remote() || inBackground():
		reader.part.Stdin = wire.RelayedStdin
	default:
		reader.part.Stdin = wire.InheritedStdin
	}
	return hosts, hostOf, nil
}

// common is what every host is told.
func (c *Config) common(size, attempt int) (part wire.Job, err error) {
	part = wire.Job{Env: c.environment(), Size: size, Bind: c.Bind, Attempt: attempt, StdinRank: c.StdinRank}
	if part.LaunchDir, err = os.Getwd(); err != nil {
		return part, err
	}
	for _, p := range c.Programs {
		if dir := cmp.Or(p.Dir, c.Dir); dir != "" {
			p.Dir = absolute(part.LaunchDir, dir)
		}
		part.Programs = append(part.Programs, p.Program)
	}
	return part, nil
}

// add gives the host one more rank.
func (h *host) add(c *Config, rank, program int) error {
	spec := wire.Rank{Number: rank, Seat: len(h.part.Ranks), Program: program, Wrapper: slices.Concat(c.wrappersOf(rank)...)}
	if spec.Seat == job.MaxRanksPerHost {
		return fmt.Errorf("too many ranks for this machine: a host may run at most %d", job.MaxRanksPerHost)
	}
	h.part.MachineRanks = spec.Seat + 1
	if c.Simulate {
		spec.Seat, h.part.MachineRanks = rank, h.part.Size
	}
	for variable, prefix := range map[string]string{job.EnvCPUProfile: c.CPUProfile, job.EnvMemProfile: c.MemProfile} {
		if prefix == "" || !c.ProfileRanks.Has(rank) {
			continue
		}
		file := absolute(h.part.LaunchDir, fmt.Sprintf("%s.%d.pprof", prefix, rank))
		if err := unix.Access(filepath.Dir(file), unix.W_OK); err != nil && !h.remote() {
			return fmt.Errorf("cannot write the profile %s: %w", file, err)
		}
		spec.Env = append(spec.Env, variable+"="+file)
	}
	h.part.Ranks = append(h.part.Ranks, spec)
	return nil
}

func (h *host) makeRemote(c *Config, allocation *hostfile.Allocation) (err error) {
	if h.route, err = newRoute(c, allocation, h.Host); err != nil {
		return err
	}
	h.part.Env = slices.Concat(h.route.withheld, h.part.Env)
	h.part.LinkTimeout, err = timeoutSetting(h.part.Env, job.EnvLinkTimeout)
	if err != nil {
		return err
	}
	h.route.timeout, err = timeoutSetting(h.part.Env, job.EnvJoinTimeout)
	return err
}

// environment is what every rank gets on top of its host's own variables.
// Of two entries with one name, the later counts.
func (c *Config) environment() []string {
	var env []string
	for _, name := range tuning {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	if c.Simulate {
		env = append(env, job.EnvIface+"=lo")
	}
	env = append(env, c.Env...)
	if c.Iface != "" {
		env = append(env, job.EnvIface+"="+c.Iface)
	}
	// It is always set, so that no host's own variable counts.
	env = append(env, job.EnvEncrypt+"="+c.encryption(env))
	if c.Ports != (job.Ports{}) {
		env = append(env, job.EnvPorts+"="+c.Ports.String())
	}
	if c.Trace != "" {
		env = append(env, job.EnvTrace+"=1")
	}
	if c.KeepGoing {
		env = append(env, job.EnvKeepGoing+"=1")
	}
	if c.Stats {
		env = append(env, job.EnvStats+"=1")
	}
	return env
}

// network is what the flags and variables together ask of the ranks.
func (c *Config) network() (job.Network, error) {
	env := c.environment()
	return job.ReadNetwork(func(name string) string { return setting(env, name) })
}

// setting is the value that env gives a variable, or "".
func setting(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

func timeoutSetting(env []string, name string) (time.Duration, error) {
	value := setting(env, name)
	if value == "" {
		return job.DefaultLinkTimeout, nil
	}
	d, err := job.ParseTimeout(value)
	if err != nil {
		return 0, fmt.Errorf("%s=%s: %w", name, value, err)
	}
	return d, nil
}

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
