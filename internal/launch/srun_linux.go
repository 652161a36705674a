package launch

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shmcomm/shmcomm/internal/launch/hostfile"
	"github.com/shmcomm/shmcomm/internal/launch/wire"
)

// srunStreams are variables that would have srun change or divert the agent's bytes.
var srunStreams = []string{"SLURM_LABELIO", "SLURM_STDINMODE", "SLURM_STDOUTMODE", "SLURM_STDERRMODE"}

// srunShares are variables that divide the job's resources among its tasks or its
// nodes. srun would apply them to the agent, which stands for all of a node's tasks.
var srunShares = []string{
	"SLURM_GPUS", "SLURM_GPUS_PER_NODE", "SLURM_GPUS_PER_SOCKET", "SLURM_GPUS_PER_TASK", "SLURM_TRES_PER_TASK",
	"SLURM_NTASKS_PER_GPU", "SLURM_NTASKS_PER_TRES", "SLURM_CPUS_PER_GPU", "SLURM_GPU_BIND", "SLURM_TRES_BIND", "SLURM_MEM_BIND",
}

// scontrolTimeout bounds the wait for a busy controller.
const scontrolTimeout = 10 * time.Second

// useSrun runs the agent as a step of one task, which has all of the job's CPUs and
// other resources on the node, and leaves them open to other steps.
func (r *route) useSrun(a *hostfile.Allocation, name string) {
	for _, entry := range os.Environ() {
		variable, _, _ := strings.Cut(entry, "=")
		variable, _, _ = strings.Cut(variable, "_HET_GROUP_")
		if slices.Contains(srunShares, variable) {
			r.withheld = append(r.withheld, entry)
		} else if !slices.Contains(srunStreams, variable) {
			r.env = append(r.env, entry)
		}
	}
	node := a.Nodes[name]
	r.argv = []string{
		"srun", "--nodelist=" + name, "--nodes=1", "--ntasks=1", "--ntasks-per-node=1", "--distribution=block",
		"--cpus-per-task=" + strconv.Itoa(node.CPUs), "--overlap", "--cpu-bind=none", "--mpi=none",
		"--unbuffered", "--quiet", "--export=ALL", "--job-name=shmrun",
	}
	if node.Component != "" {
		r.argv = append(r.argv, "--het-group="+node.Component)
	}
	// For a step that asks for no resources, Slurm copies the job's request, shares and all.
	if len(r.withheld) > 0 {
		if resources := resourcesOf(a, name); resources != "" {
			r.argv = append(r.argv, "--gres="+resources)
		}
	}
	r.argv = append(r.argv, "/bin/sh", "-c", "exec "+shellPath(r.shmrun)+" "+wire.AgentFlag)
}

// resourcesOf returns the job's generic resources on a node, or "". No variable
// lists them, and they may differ from node to node.
func resourcesOf(a *hostfile.Allocation, name string) string {
	if a.Resources == nil {
		ctx, cancel := context.WithTimeout(context.Background(), scontrolTimeout)
		defer cancel()
		first := a.Nodes[a.Hosts[0].Name] // its id shows the other components too
		details, _ := exec.CommandContext(ctx, "scontrol", "--details", "show", "job", first.JobID).Output()
		a.ReadResources(string(details))
	}
	if resources, known := a.Resources[name]; known {
		return resources
	}
	return gpusOfTasks(a.Nodes[name])
}

// gpusOfTasks multiplies out --gpus-per-task, for where scontrol gives no answer.
func gpusOfTasks(node hostfile.SlurmNode) string {
	var resources []string
	for request := range strings.SplitSeq(os.Getenv(node.Variable("SLURM_GPUS_PER_TASK")), ",") {
		model := request[:strings.LastIndex(request, ":")+1]
		if count, err := strconv.Atoi(request[len(model):]); err == nil {
			resources = append(resources, fmt.Sprintf("gpu:%s%d", model, count*node.Tasks))
		}
	}
	return strings.Join(resources, ",")
}
