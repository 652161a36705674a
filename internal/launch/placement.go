package launch

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"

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
	if !c.Simulate && !insideRank() {
		p.allocation, unreadable = hostfile.ReadAllocation(os.Getenv)
	}
	thisNode := ""
	if p.allocation != nil {
		thisNode = p.allocation.ThisNode
	}
	p.isLocal = localTest(thisNode)

	list := c.Hosts.Picked()
	if len(list.Hosts) == 0 {
		list = c.thisMachine()
		if unreadable != nil {
			fmt.Fprintf(notes, "shmrun: running on this machine only: %v\n", unreadable)
		} else if p.allocation != nil && p.needsAllocation(c.Layout, notes) {
			list = &p.allocation.List
		}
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

// needsAllocation reports whether the job is too large for this node's part of it.
func (p *placement) needsAllocation(layout hostfile.Layout, notes io.Writer) bool {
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
	if elsewhere && layout.Ranks == 0 {
		fmt.Fprintf(notes, "shmrun: running on this machine only, though the %s allocation has more nodes; -n %d would use them\n", p.allocation.Scheduler, all)
	}
	return elsewhere && layout.Ranks > here
}

// insideRank reports whether another launcher started this one. The allocation is
// then that job's, and each of its ranks would claim the whole.
func insideRank() bool {
	isSet := func(name string) bool { return os.Getenv(name) != "" }
	return job.IsSlurmTask(os.Getenv) || slices.ContainsFunc([]string{job.EnvRank, "MPI_LOCALRANKID", "OMPI_COMM_WORLD_RANK"}, isSet)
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
