package hostfile

import (
	"errors"
	"fmt"
	"strings"
)

// An Allocation is the hosts that a batch scheduler has given this job.
type Allocation struct {
	Scheduler string
	List

	// Under Slurm only.
	ThisNode  string // this machine's name there, if it is one of the nodes
	Nodes     map[string]SlurmNode
	Resources map[string]string // by node; nil before ReadResources
}

// schedulers are known by the variable that lists their hosts.
var schedulers = []struct {
	name, variable string
	read           func(a *Allocation, value string, getenv func(string) string) error
}{
	{"Slurm", slurmNodes, (*Allocation).readSlurm},
	{"Slurm", slurmNodes + "_HET_GROUP_0", (*Allocation).readSlurm}, // under salloc, it has no other
	{"PBS", "PBS_NODEFILE", (*Allocation).readFile},
	{"LSF", "LSB_MCPU_HOSTS", (*Allocation).readPairs},
	{"LSF", "LSB_DJOB_HOSTFILE", (*Allocation).readFile},
	{"Grid Engine", "PE_HOSTFILE", (*Allocation).readFile},
}

// ReadAllocation returns nil outside any allocation.
func ReadAllocation(getenv func(string) string) (*Allocation, error) {
	for _, s := range schedulers {
		value := strings.TrimSpace(getenv(s.variable))
		if value == "" {
			continue
		}
		a := &Allocation{Scheduler: s.name}
		if err := s.read(a, value, getenv); err != nil {
			return nil, fmt.Errorf("cannot read the %s allocation in %s: %w", s.name, s.variable, err)
		}
		return a, nil
	}
	return nil, nil
}

func (a *Allocation) readFile(path string, _ func(string) string) error { return a.AddFile(path) }

// readPairs reads "a 4 b 4".
func (a *Allocation) readPairs(text string, _ func(string) string) error {
	words := strings.Fields(text)
	if len(words)%2 != 0 {
		return errors.New("want a number of slots after each host")
	}
	for ; len(words) > 0; words = words[2:] {
		if err := a.Add(words[0] + " slots=" + words[1]); err != nil {
			return err
		}
	}
	return nil
}
