package launch

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/launch/hostfile"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A placement says where each rank runs.
type placement struct {
	hosts      []hostfile.Host
	hostOf     []int                // for each rank, a position in hosts
	allocation *hostfile.Allocation // nil outside any
	isLocal    func(hostfile.Host) bool
}

// place picks the hosts and deals the ranks to them. It writes to notes if the
// job leaves an allocation unused.
func (c *Config) place(notes io.Writer) (*placement, error) {
	p := new(placement)
	var unreadable error
	if !c.Simulate {
		p.allocation, unreadable = hostfile.ReadAllocation(os.Getenv)
	}
	thisNode := ""
	if p.allocation != nil {
		thisNode = p.allocation.ThisNode
	}
	p.isLocal = localTest(thisNode)

	list, nested := c.Hosts.Picked(), insideRank()
	if len(list.Hosts) == 0 {
		list = c.thisMachine()
		if unreadable != nil {
			fmt.Fprintf(notes, "shmrun: running on this machine only: %v\n", unreadable)
		} else if p.allocation != nil && p.takesAllocation(c.Layout, nested, notes) {
			list = &p.allocation.List
		}
	}
	if nested {
		p.allocation = nil
	}
	var err error
	p.hosts = list.Hosts
	p.hostOf, err = list.Place(c.Layout)
	return p, err
}

// thisMachine has a slot for each rank that its CPUs can serve.
func (c *Config) thisMachine() *hostfile.List {
	slots := sys.UsableCPUs() / max(c.Bind.CPUs, 1)
	list := new(hostfile.List)
	_ = list.Add(fmt.Sprint("localhost:", min(max(slots, 1), job.MaxRanksPerHost))) // it is well formed
	return list
}

// takesAllocation reports whether the job is too large for this node's part of it,
// and is free to use the rest.
func (p *placement) takesAllocation(layout hostfile.Layout, nested bool, notes io.Writer) bool {
	here, all, elsewhere := 0, 0, false
	for _, h := range p.allocation.Hosts {
		slots := cmp.Or(layout.PerHost, h.Slots)
		all += slots
		if p.isLocal(h) {
			here += slots
		} else {
			elsewhere = true
		}
	}
	const unused = "shmrun: running on this machine only, though the %s allocation has more nodes; %s\n"
	switch {
	case !elsewhere || layout.Ranks > 0 && layout.Ranks <= here:
	case nested:
		fmt.Fprintf(notes, unused, p.allocation.Scheduler, "to use them, start shmrun from the job's script or shell, not as a task or a rank")
	case layout.Ranks == 0:
		fmt.Fprintf(notes, unused, p.allocation.Scheduler, fmt.Sprintf("-n %d would use them", all))
	default:
		return true
	}
	return false
}

// insideRank reports whether another launcher started this one. The allocation is
// then that job's, and each of its ranks would claim the whole.
func insideRank() bool {
	isRankOf := func(variables ...string) bool {
		return os.Getenv(variables[0]) != "" && !job.PredateSlurmTask(os.Getenv, variables...)
	}
	return job.IsSlurmTask(os.Getenv) ||
		os.Getenv(job.EnvRank) != "" && !job.SubmittedByRank(os.Getenv) ||
		isRankOf("MPI_LOCALRANKID", "MPI_LOCALNRANKS", "PMI_RANK") ||
		isRankOf("OMPI_COMM_WORLD_RANK", "PMIX_NAMESPACE")
}

// DryRun writes "rank host" for each rank, and starts nothing.
func DryRun(c *Config, w io.Writer) error {
	p, err := c.place(os.Stderr)
	if err == nil {
		err = c.checkRanks(len(p.hostOf))
	}
	if err != nil {
		return err
	}
	var text []byte
	for rank, h := range p.hostOf {
		text = fmt.Appendf(text, "%d %s\n", rank, p.hosts[h].Name)
	}
	_, err = w.Write(text)
	return err
}
