package job

import (
	"cmp"
	"slices"
	"strconv"
)

// A batch job inherits the variables of the process that submitted it. If that was a
// rank, they describe a launch of which the new job is no part.

// EnvBatchJob holds the BatchJob in which shmrun set a rank's variables.
const EnvBatchJob = "SHMCOMM_BATCH_JOB"

// noBatchJob is not empty, so that EnvBatchJob always shows that shmrun was there.
const noBatchJob = "none"

// BatchJob identifies the job of Slurm, PBS, LSF or Grid Engine that this process is in.
func BatchJob(getenv func(string) string) string {
	ids := getenv("SLURM_JOB_ID") + getenv("PBS_JOBID") + getenv("LSB_JOBID")
	if getenv("SGE_ROOT") != "" { // others use so plain a name too
		ids += getenv("JOB_ID")
	}
	return cmp.Or(ids, noBatchJob)
}

// SubmittedByRank reports whether shmrun's variables were set outside this batch job.
func SubmittedByRank(getenv func(string) string) bool {
	then, now := getenv(EnvBatchJob), BatchJob(getenv)
	return then != "" && now != noBatchJob && now != then
}

// PredateSlurmTask does the same for other launchers, which leave no such mark. It
// reports whether Slurm started this process's task or script with the variables as they are now.
func PredateSlurmTask(getenv func(string) string, variables ...string) bool {
	task, _ := strconv.Atoi(getenv("SLURM_TASK_PID"))
	first := firstVariables(task)
	return first != nil && !slices.ContainsFunc(variables, func(name string) bool { return first[name] != getenv(name) })
}
