package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// withCommand puts a script on the job's PATH.
func withCommand(t *testing.T, job *jobtest.Job, name, script string) *jobtest.Job {
	dir := filepath.Dir(writeFile(t, name, "#!/bin/sh\n"+script+"\n"))
	job.Env = append(job.Env, "PATH="+dir+":"+pathOf(job))
	return job
}

func pathOf(job *jobtest.Job) (path string) {
	for _, entry := range job.Env {
		if value, found := strings.CutPrefix(entry, "PATH="); found {
			path = value
		}
	}
	return path
}

func TestAnAllocationIsUsedWhenThisNodeIsTooSmall(t *testing.T) {
	t.Parallel()
	pbs := "PBS_NODEFILE=" + writeFile(t, "nodes", "localhost\nlocalhost\nfar-a\n")
	const slurm = "SLURM_JOB_NODELIST=n[1-2] SLURM_TASKS_PER_NODE=2(x2) SLURMD_NODENAME=n1"
	const components = ` SLURM_HET_SIZE=2 SLURM_JOB_ID=5
		SLURM_JOB_ID_HET_GROUP_0=5 SLURM_JOB_NODELIST_HET_GROUP_0=n[1-2] SLURM_TASKS_PER_NODE_HET_GROUP_0=2(x2)
		SLURM_JOB_ID_HET_GROUP_1=6 SLURM_JOB_NODELIST_HET_GROUP_1=m SLURM_TASKS_PER_NODE_HET_GROUP_1=1`
	for _, c := range []struct{ env, args, hosts, note string }{
		{pbs, "-n 3", "localhost localhost far-a", ""},
		{pbs, "-n 2", "localhost localhost", ""},
		{pbs, "-n 2 -ppn 1", "localhost far-a", ""},
		{pbs, "-ppn 1", "localhost", "the PBS allocation has more nodes; -n 2"},
		{pbs, "-n 3 -H other", "other other other", ""},
		{pbs + " SHMCOMM_RANK=0", "-n 3", "localhost localhost localhost", "not as a task or a rank"},
		{pbs + " SHMCOMM_RANK=0", "-n 2", "localhost localhost", ""},
		{pbs + ".absent", "-n 1", "localhost", "cannot read the PBS allocation"},
		{slurm, "-n 3", "n1 n1 n2", ""},
		{slurm + " SLURMD_NODENAME=", "-n 1", "n1", ""},
		{slurm + " SLURM_STEP_ID=0 SLURM_PROCID=1", "-n 3", "localhost localhost localhost", "not as a task or a rank"},
		{slurm + components, "-n 5", "n1 n1 n2 n2 m", ""},
		{slurm + components + " SLURM_JOB_ID=9", "-n 5", "n1 n1 n2 n2 n1", ""},
		{slurm + " SLURM_HET_SIZE=2", "-n 3", "localhost localhost localhost", "SLURM_JOB_NODELIST_HET_GROUP_0"},
	} {
		job := jobtest.Command(t, strings.Fields("-dry-run "+c.args)...)
		job.Env = append(job.Env, strings.Fields(c.env)...)
		result := job.Run()
		result.Ended(t, 0, c.note)
		var hosts []string
		for line := range strings.Lines(result.Stdout) {
			hosts = append(hosts, strings.Fields(line)[1])
		}
		if strings.Join(hosts, " ") != c.hosts || c.note == "" && result.Stderr != "" {
			t.Errorf("%s, %s: want %s\n%v", c.env, c.args, c.hosts, result)
		}
	}
}

func TestSlurmsNodesAreReachedWithSrunUnlessTheUserSaysHow(t *testing.T) {
	t.Parallel()
	const srun = `export VIA="srun $1"; while [ "${1#--}" != "$1" ]; do shift; done; exec "$@"`
	for want, args := range map[string][]string{"1 srun --nodelist=n2": nil, "1 n2": rsh(t, login)} {
		job := withCommand(t, jobtest.Command(t, sh(append(args, "-n", "2"), "echo $r $VIA")...), "srun", srun)
		job.Env = append(job.Env, "SLURM_JOB_NODELIST=n[1-2]", "SLURM_TASKS_PER_NODE=1(x2)", "SLURMD_NODENAME=n1")
		wantLines(t, job.Run().Succeeded(t), "0", want)
	}
}

func TestAnAgentUnderSrunAsksForItsNodesWholeShare(t *testing.T) {
	t.Parallel()
	const srun = `export SAW="$SLURM_GPUS_PER_TASK$SLURM_TRES_PER_TASK"
		for word; do case $word in --gres=*) SAW=$SAW$word;; esac; done
		while [ "${1#--}" != "$1" ]; do shift; done; exec "$@"`
	const details = `cat <<END
JobId=5 ArrayJobId=5
     Nodes=n[1-2] CPU_IDs=0-1 Mem=0 GRES=gpu:a100:3(IDX:0,2-3),fabric(CNT:4)
JobId=7 ArrayJobId=5
     Nodes=n2 CPU_IDs=2-3 Mem=0 GRES=gpu:a100:1(IDX:1)
END`
	for scontrol, want := range map[string]string{details: "--gres=gpu:a100:3,fabric:4", "exit 1": "--gres=gpu:a100:2"} {
		job := jobtest.Command(t, sh(flags("-H", "n2"), "echo $SAW $SLURM_GPUS_PER_TASK")...)
		withCommand(t, withCommand(t, job, "srun", srun), "scontrol", scontrol)
		job.Env = append(job.Env, "SLURM_JOB_ID=5", "SLURM_JOB_NODELIST=n[1-2]", "SLURM_TASKS_PER_NODE=2(x2)",
			"SLURM_GPUS_PER_TASK=a100:1", "SLURM_TRES_PER_TASK=gres/gpu:a100=1")
		wantLines(t, job.Run().Succeeded(t), want+" a100:1")
	}
}

func TestARanksVariablesCountOnlyInItsOwnBatchJob(t *testing.T) {
	t.Parallel()
	nodes := "PBS_NODEFILE=" + writeFile(t, "nodes", "localhost\nfar-a\n")
	inRank := func(id string, command ...string) string {
		// A job that a rank submits has the rank's variables, and none of its descriptors.
		script := `[ $r = 0 ] || exit 0; PBS_JOBID=` + id + ` exec "$0" "$@" 7>&- 8>&-`
		job := jobtest.Command(t, append(sh(flags("-H", "localhost:2"), script), command...)...)
		job.Env = append(job.Env, nodes, "PBS_JOBID=1")
		result := job.Run()
		result.Ended(t, 0)
		return result.Stdout
	}
	wantLines(t, inRank("1", jobtest.Shmrun(t), "-n", "2", "-dry-run"), "0 localhost", "1 localhost")
	wantLines(t, inRank("2", jobtest.Shmrun(t), "-n", "2", "-dry-run"), "0 localhost", "1 far-a")
	wantLines(t, inRank("2", jobtest.Self(), "hello"), "0 of 1")
}

func TestAHostThatHangsUpIsTriedAgain(t *testing.T) {
	t.Parallel()
	const hangUp = `echo "kex_exchange_identification: read: Connection reset by peer" >&2; exit 255`
	tries := writeFile(t, "tries", "")
	count := `echo >>'` + tries + "'\n"
	busy := rsh(t, count+`if [ $(wc -l <'`+tries+`') -lt 3 ]; then `+hangUp+"; fi\n"+login)
	wantLines(t, jobtest.Run(t, append(busy, "-H", "far-a", "echo", "ran")...).Succeeded(t), "ran")

	denied := rsh(t, count+`echo "me@jump: Permission denied (publickey)." >&2; `+hangUp)
	jobtest.Run(t, append(denied, "-H", "far-a", "true")...).Ended(t, 1, "Permission denied")
	if n := len(readFile(t, tries)); n != 4 {
		t.Errorf("%d tries, want 3 and 1", n)
	}
	jobtest.Run(t, append(rsh(t, hangUp), "-H", "far-a", "-x", "SHMCOMM_JOIN_TIMEOUT=2", "true")...).Ended(t, 1, "no answer", "reset by peer")

	// The time runs out while shmrun waits for the last try to exit.
	lingering := rsh(t, strings.Replace(hangUp, "exit 255", "exec sleep 3600 >&-", 1))
	jobtest.Run(t, append(lingering, "-H", "far-a", "-x", "SHMCOMM_JOIN_TIMEOUT=0.2", "true")...).Ended(t, 1, "no answer")
}

func TestATerminalOnTheConnectionIsNamed(t *testing.T) {
	args := append(rsh(t, `printf 'shmrun agent, protocol 2\r\n'; cat >/dev/null`), "-H", "far-a", "true")
	jobtest.Run(t, args...).Ended(t, 1, "has a terminal")
}

func TestSSHGetsThePortAndNoAskpass(t *testing.T) {
	t.Parallel()
	home := filepath.Dir(writeFile(t, "my shmrun", "#!/bin/sh\nexec '"+jobtest.Shmrun(t)+"' \"$@\"\n"))
	job := jobtest.Command(t, sh(flags("-H", "far-a port=2200", "-remote-shmrun", "~/my shmrun"), "echo $VIA")...)
	withCommand(t, job, "ssh", `host="$1 $2 $3 $SSH_ASKPASS_REQUIRE"; shift 3; HOME='`+home+"'\n"+login)
	wantLines(t, job.Run().Succeeded(t), "-p 2200 far-a never")
}
