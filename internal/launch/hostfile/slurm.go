package hostfile

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/shmcomm/shmcomm/internal/job"
)

// A SlurmNode is a job's share of one node.
type SlurmNode struct {
	Tasks, CPUs int
	JobID       string // each component of a heterogeneous job has its own
	Component   string // its number, or "" if the job is not heterogeneous
}

// Variable is the name of one of Slurm's variables for the node's part of the job.
func (n SlurmNode) Variable(name string) string {
	if n.Component == "" {
		return name
	}
	return name + "_HET_GROUP_" + n.Component
}

const slurmNodes, slurmID = "SLURM_JOB_NODELIST", "SLURM_JOB_ID"

func (a *Allocation) readSlurm(_ string, getenv func(string) string) error {
	a.ThisNode, a.Nodes = getenv("SLURMD_NODENAME"), map[string]SlurmNode{}
	for _, component := range slurmComponents(getenv) {
		if err := a.readComponent(component, getenv); err != nil {
			return err
		}
	}
	return nil
}

// slurmComponents lists the parts of a heterogeneous job, or else the one of any other.
func slurmComponents(getenv func(string) string) (components []SlurmNode) {
	size, _ := strconv.Atoi(getenv("SLURM_HET_SIZE"))
	id := getenv(slurmID)
	ours := false // a job that a heterogeneous one submits inherits its variables
	for i := range min(size, maxHosts) {
		c := SlurmNode{Component: strconv.Itoa(i)}
		c.JobID = getenv(c.Variable(slurmID))
		ours = ours || id == "" || c.JobID == "" || c.JobID == id
		components = append(components, c)
	}
	if !ours {
		return []SlurmNode{{JobID: id}}
	}
	return components
}

// readComponent gives a node a slot for each of its tasks. Inside a step those may be
// counted for only some nodes, and then it gets one for each CPU.
func (a *Allocation) readComponent(node SlurmNode, getenv func(string) string) error {
	var nodes List
	names := getenv(node.Variable(slurmNodes))
	if names == "" {
		return fmt.Errorf("%s is not set", node.Variable(slurmNodes))
	}
	if err := nodes.Add(names); err != nil {
		return err
	}
	tasksVariable, cpusVariable := node.Variable("SLURM_TASKS_PER_NODE"), node.Variable("SLURM_JOB_CPUS_PER_NODE")
	slots, cpus := job.SlurmCounts(getenv(tasksVariable)), job.SlurmCounts(getenv(cpusVariable))
	if len(slots) != len(nodes.Hosts) {
		slots = cpus
	}
	if len(slots) != len(nodes.Hosts) {
		return fmt.Errorf("neither %s nor %s has a number for each of its %d nodes", tasksVariable, cpusVariable, len(nodes.Hosts))
	}
	if len(cpus) != len(nodes.Hosts) {
		cpus = slots
	}
	for i, h := range nodes.Hosts {
		if _, listed := a.Nodes[h.Name]; listed { // a node's one agent runs in one component
			continue
		}
		if err := a.Add(h.Name); err != nil {
			return err
		}
		node.Tasks, node.CPUs = slots[i], cpus[i]
		a.Hosts[len(a.Hosts)-1].Slots, a.Nodes[h.Name] = node.Tasks, node
	}
	return nil
}

var (
	jobLine      = regexp.MustCompile(`^JobId=(\d+) `)
	resourceLine = regexp.MustCompile(`^\s+Nodes=(\S+) CPU_IDs=.* GRES=(\S+)`)
	// A resource is "gpu:a100:2(IDX:0,3)", or "bandwidth(CNT:4)" if it has no devices.
	resourceDetail = regexp.MustCompile(`\((?:CNT(:\w+)|[^)]*)\)`)
)

// ReadResources takes the output of "scontrol --details show job". It notes each
// node's generic resources, such as GPUs, in the form that srun's --gres takes.
func (a *Allocation) ReadResources(details string) {
	a.Resources = map[string]string{}
	id := ""
	for line := range strings.Lines(details) {
		if match := jobLine.FindStringSubmatch(line); match != nil {
			id = match[1]
		}
		var nodes List
		if match := resourceLine.FindStringSubmatch(line); match != nil && nodes.Add(match[1]) == nil {
			for _, h := range nodes.Hosts {
				if a.Nodes[h.Name].JobID == id { // other jobs of an array are shown too
					a.Resources[h.Name] = resourceDetail.ReplaceAllString(match[2], "$1")
				}
			}
		}
	}
}
