package boot

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/job/pmi"
)

// A launcher is known by the variables that it gives a rank.
type launcher struct {
	name       string
	rank, size string   // size is empty if it does not say
	job        []string // together, these tell one launch from another
	advice     string
}

var (
	byHand  = &launcher{rank: job.EnvRank, size: job.EnvSize, job: []string{job.EnvAddr}}
	openMPI = &launcher{
		rank: "OMPI_COMM_WORLD_RANK", size: "OMPI_COMM_WORLD_SIZE",
		job:    []string{"PMIX_NAMESPACE", "PMIX_SERVER_URI2", "OMPI_MCA_orte_precondition_transports"},
		advice: "; mpirun passes them on with -x",
	}
	slurm = &launcher{
		rank: "SLURM_PROCID", size: "SLURM_STEP_NUM_TASKS",
		job:    []string{"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_SRUN_COMM_PORT"},
		advice: ", or use srun --mpi=pmi2",
	}
	// cutOff is a PMI launcher whose socket did not arrive.
	cutOff = &launcher{
		name: "a PMI launcher", rank: pmi.EnvRank, size: pmi.EnvSize,
		advice: "no socket came in " + pmi.EnvFD + ", so a wrapper may have closed it; keep it open, ",
	}
	barePMIx = &launcher{name: "a PMIx launcher", rank: "PMIX_RANK", job: []string{"PMIX_NAMESPACE"}}
	// foreign launchers cannot be joined. They are listed so that their ranks
	// do not each run alone.
	foreign = []*launcher{
		cutOff,
		{name: "mpiexec -pmi-port", rank: "PMI_ID", job: []string{"PMI_PORT"}},
		{name: "MVAPICH's mpirun_rsh", rank: "MV2_COMM_WORLD_RANK", size: "MV2_COMM_WORLD_SIZE"},
		{name: "jsrun", rank: "JSM_NAMESPACE_RANK", size: "JSM_NAMESPACE_SIZE"},
		{name: "Flux without its simple PMI", rank: "FLUX_TASK_RANK", size: "FLUX_JOB_SIZE"},
		{name: "torchrun", rank: "RANK", size: "WORLD_SIZE"},
		{name: "Horovod", rank: "HOROVOD_RANK", size: "HOROVOD_SIZE"},
		{name: "PALS", rank: "PALS_RANKID", job: []string{"PALS_APID"}},
		{name: "aprun", rank: "ALPS_APP_PE"},
		barePMIx,
	}
	launchers = append([]*launcher{byHand, openMPI, slurm}, foreign...)
)

// hydraLocalSize is set by MPICH's mpiexec.
const hydraLocalSize = "MPI_LOCALNRANKS"

func (l *launcher) present(env environment) bool {
	switch l {
	case byHand: // one variable without the other is a mistake to report
		return env(l.rank) != "" || env(l.size) != ""
	case slurm:
		if !job.IsSlurmTask(env) {
			return false
		}
	}
	return env(l.rank) != "" && (l.size == "" || env(l.size) != "")
}

// fromSubmitter reports whether l's variables are only those of a rank that submitted this batch job.
func (l *launcher) fromSubmitter(env environment) bool {
	switch {
	case l == byHand || l == slurm:
		return false
	case l == cutOff && job.SubmittedByRank(env) && l.echoes(byHand, env):
		return true
	case l == cutOff && env(hydraLocalSize) == "", l == barePMIx && env(openMPI.rank) == "":
		return false // srun's plugins set these for a task itself
	}
	return job.PredateSlurmTask(env, slices.Concat([]string{l.rank, l.size}, l.job)...)
}

func (e environment) without(hidden string) environment {
	return func(name string) string {
		if name == hidden {
			return ""
		}
		return e(name)
	}
}

// launchID is the same on all ranks of one launch.
func (l *launcher) launchID(env environment) string {
	var id strings.Builder
	for _, name := range l.job {
		fmt.Fprintf(&id, "%s=%q ", name, env(name))
	}
	return id.String()
}

// fingerprint stands for one rank of one launch.
func (l *launcher) fingerprint(env environment) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s=%q %q %s", l.rank, env(l.rank), env(l.size), l.launchID(env)))
	return fmt.Sprintf("%x", sum[:6])
}

// readLauncher picks the launcher nearest to this process. Launchers nest, and
// an outer one's variables stay behind, so the order matters: only the nearest
// can have passed a socket, and Slurm is usually outermost.
func (p *plan) readLauncher(env environment, in inheritance) error {
	if in.spawned != nil {
		p.readSpawned(in.spawned)
		return nil
	}
	submitted := job.SubmittedByRank(env)
	if submitted {
		env = env.without(job.EnvLocalSize)
	}
	strayPMI, strayPMIx := strayPlugins(env, in)
	if in.pmi != nil && !strayPMI {
		return p.readPMI(env, in)
	}
	// A launch is open unless an ancestor of this process is its rank, or submitted this job.
	open := func(l *launcher) bool {
		return l.present(env) && in.takenByAncestor(l.fingerprint(env)) == "" && !l.fromSubmitter(env)
	}
	// shmrun sets the same variables as a user does, and PMI's besides.
	leftByShmrun := open(cutOff) && env(job.EnvLocalSize) != "" && env(job.EnvAddr) == "" && byHand.echoes(cutOff, env)
	if submitted { // they are the user's only with an address, and with no launcher to give a rank
		leftByShmrun = env(job.EnvAddr) == "" || open(openMPI) || open(slurm)
	}
	switch {
	case open(byHand) && !leftByShmrun:
		if err := p.readRank(env, job.EnvRank, job.EnvSize); err != nil {
			return err
		}
		p.oneHost = env.equals(job.EnvLocalSize, p.size)
		return p.readRendezvous(env, "")
	case open(openMPI):
		return p.readVariables(env, openMPI, env("OMPI_COMM_WORLD_LOCAL_SIZE") == env(openMPI.size))
	}
	for _, l := range foreign {
		if l == cutOff && strayPMI || l == barePMIx && strayPMIx {
			continue
		}
		if open(l) && !env.equals(l.size, 1) && !(open(slurm) && l.echoes(slurm, env)) {
			return l.refusal(env)
		}
	}
	if open(slurm) {
		return p.readVariables(env, slurm, slurmOnOneNode(env))
	}
	return nil
}

// strayPlugins reports whether PMI's and PMIx's variables are those of srun's
// plugins, for a step of which this process is no task.
func strayPlugins(env environment, in inheritance) (strayPMI, strayPMIx bool) {
	if env(slurm.size) == "" || slurm.present(env) {
		return false, false
	}
	nearer := in.control != nil || env(job.EnvLocalSize) != "" || env(hydraLocalSize) != "" || env("FLUX_JOB_ID") != ""
	return !nearer && env("PMI_JOBID") != "" && env(pmi.EnvSize) == env(slurm.size), strings.HasPrefix(env("PMIX_NAMESPACE"), "slurm.pmix.")
}

// echoes reports whether l's variables only repeat other's, as those of srun's
// PMIx plugin do.
func (l *launcher) echoes(other *launcher, env environment) bool {
	return env(l.rank) == env(other.rank) && (l.size == "" || env(l.size) == env(other.size))
}

func (l *launcher) refusal(env environment) error {
	return fmt.Errorf("cannot join a job started by %s (%s=%s): %sstart it with shmrun, mpiexec, mpirun or srun, or set %s, %s, %s and %s; to run alone, set %[5]s=0 and %[6]s=1",
		l.name, l.rank, env(l.rank), l.advice, job.EnvRank, job.EnvSize, job.EnvAddr, job.EnvSecret)
}

func slurmOnOneNode(env environment) bool { return env.equals("SLURM_STEP_NUM_NODES", 1) }

func (p *plan) readPMI(env environment, in inheritance) error {
	if err := p.readRank(env, pmi.EnvRank, pmi.EnvSize); err != nil {
		return err
	}
	p.pmi, p.secret = in.pmi, env.text(job.EnvSecret)
	switch {
	case in.control != nil:
		p.underShmrun = true
		p.oneHost = env.equals(job.EnvLocalSize, p.size)
		if text := env.text(job.EnvCPUs); text != "" {
			if _, err := fmt.Sscanf(text, "%d,%d", &p.cpus, &p.machineRanks); err != nil {
				return fmt.Errorf("%s=%q: want two numbers, CPUs,ranks", job.EnvCPUs, text)
			}
		}
	case env(hydraLocalSize) != "":
		p.oneHost = env.equals(hydraLocalSize, p.size)
	default:
		p.oneHost = env.equals("FLUX_JOB_NNODES", 1) || slurmOnOneNode(env) && env.equals(slurm.size, p.size)
	}
	return nil
}

// readVariables joins a launcher that offers nothing but variables.
func (p *plan) readVariables(env environment, l *launcher, oneHost bool) error {
	if err := p.readRank(env, l.rank, l.size); err != nil {
		return err
	}
	p.oneHost, p.rankVariable = oneHost, l.rank+"="+env(l.rank)
	if oneHost {
		// Only this user's processes are let in, so telling jobs apart is enough.
		p.secret = l.launchID(env)
		return nil
	}
	return p.readRendezvous(env, l.advice)
}
