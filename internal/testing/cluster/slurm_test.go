//go:build cluster && linux

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// inBatch runs a script in an allocation of two slots on each of two nodes, where
// ssh does not work. The run's output is the script's.
func inBatch(t *testing.T, script string) *run {
	return inBatchOf(t, "-N 2 --ntasks-per-node 2", script)
}

// inBatchOf is inBatch for the allocation that sbatch's flags ask for.
func inBatchOf(t *testing.T, flags, script string) *run {
	need(t, startSlurm)
	folder := t.TempDir()
	for name, text := range map[string]string{"ssh": "echo ssh is forbidden >&2; exit 255", "script": "PATH=" + folder + ":$PATH\n" + script} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte("#!/bin/sh\n"+text+"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	const follow = `: >$0/log; sbatch -Q --wait --open-mode=append -o $0/log $1 $0/script & tail -f -s 0.05 -n +1 --pid $! $0/log; wait $!`
	return start(t, []string{"sh", "-c", follow, folder, flags})
}

func TestShmrunStartsItsAgentsWithSrun(t *testing.T) {
	output := inBatch(t, `set -e
		shmrun -n 4 `+probe+` where
		shmrun -n 4 -tag-output printenv SLURMD_NODENAME
		shmrun -ppn 1 true
		other=$(scontrol show hostnames | tail -n 1)
		head -c 3000000 /dev/urandom >bytes
		SLURM_LABELIO=1 shmrun -H $other cat <bytes | cmp - bytes
		shmrun -n 4 -restarts 1 sh -c '[ $SHMCOMM_RANK$SHMCOMM_ATTEMPT != 30 ]'`).succeeds()
	checkPlaces(t, output, 4, 2)
	node := func(rank int) string {
		return regexp.MustCompile(fmt.Sprintf(`\[%d\] (\w+)`, rank)).FindStringSubmatch(output)[1]
	}
	if node(0) != node(1) || node(1) == node(2) || node(2) != node(3) || !strings.Contains(output, "the Slurm allocation has more nodes; -n 2") {
		t.Error(output)
	}
}

func TestShmrunOnALoginNodeUsesTheAllocation(t *testing.T) {
	need(t, startSlurm)
	checkPlaces(t, start(t, words("salloc -N 3 -n 3 shmrun -n 3", probe, "where")).succeeds(), 3, 3)

	job := start(t, words("salloc -N 2 -n 2 shmrun -n 2", probe, "reduce"))
	pids := job.processes(2)
	syscall.Kill(pids[1], syscall.SIGKILL)
	job.fails("rank 1 on . was killed")
	job.leavesNone(pids)
}

func TestSlurmsWarningGivesTheRanksTheirGrace(t *testing.T) {
	// The first signals the script, and the second only the steps, which are the agents.
	for _, scancel := range []string{"scancel --batch --signal=TERM", "scancel --signal=TERM"} {
		job := inBatch(t, `echo job $SLURM_JOB_ID; exec shmrun -n 4 -grace 30s `+probe+` save`)
		job.processes(4)
		start(t, words(scancel, strings.Fields(job.output())[1])).succeeds()
		job.fails("the job was ended by SIGTERM")
		if strings.Count(job.output(), "saved\n") != 4 {
			job.fatal(scancel + " left ranks no time to save")
		}
	}
}

func TestAProgramInAJobSubmittedFromAStepIsAlone(t *testing.T) {
	need(t, startSlurm)
	for _, step := range []string{"srun -N 1 -n 4", "srun -N 2 -n 2", "srun --mpi=pmi2 -n 2", "srun --mpi=pmix -n 2"} {
		t.Run(step, func(t *testing.T) {
			log := t.TempDir() + "/log"
			const submit = `[ $SLURM_PROCID != 0 ] || sbatch -o "$0" --wrap "$1 where; echo ended"`
			job := start(t, words(step, "sh", "-c", submit, log, probe))
			job.succeeds()
			var output []byte
			job.eventually("the submitted job", func() bool {
				output, _ = os.ReadFile(log)
				return strings.Contains(string(output), "ended")
			})
			checkPlaces(t, string(output), 1, 1)
		})
	}
}

// typed runs a command to its end on a terminal, and types text there.
func typed(t *testing.T, command, text string) *run {
	keyboard := filepath.Join(t.TempDir(), "keyboard")
	// A pipe that is open for both reading and writing never gives end-of-file.
	const script = `mkfifo "$0"; exec <>"$0"; printf '%s\n' "$2" >"$0"; exec script -qec "$1" /dev/null`
	job := start(t, []string{"sh", "-c", script, keyboard, command, text})
	job.exitCode()
	return job
}

func TestAProgramInTheShellOfSrunPtyIsAlone(t *testing.T) {
	need(t, startSlurm)
	for _, plugin := range []string{"none", "pmi2", "pmix"} {
		t.Run(plugin, func(t *testing.T) {
			folder := t.TempDir()
			job := typed(t, "srun --mpi="+plugin+" -N 2 --ntasks-per-node 2 --pty bash --norc",
				fmt.Sprintf(`cd %s; %s where >alone; srun --mpi=pmi2 --overlap sh -c 'timeout 1m %[2]s where; exit' >step; shmrun -n 4 %[2]s where >shmrun; exit`, folder, probe))
			for name, want := range map[string][2]int{"alone": {1, 1}, "step": {4, 2}, "shmrun": {4, 2}} {
				output, err := os.ReadFile(filepath.Join(folder, name))
				if err != nil {
					job.fatal(err.Error())
				}
				checkPlaces(t, string(output), want[0], want[1])
			}
		})
	}
	// Only the first task's output is shown.
	if job := typed(t, "srun -N 1 -n 4 --pty "+probe+" where", ""); !strings.Contains(job.output(), `"Size":4`) {
		job.fatal("the tasks of srun --pty are no job")
	}
}
