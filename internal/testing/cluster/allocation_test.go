//go:build cluster && linux

package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAJobThatARankSubmitsIsAJobOfItsOwn(t *testing.T) {
	need(t, startSlurm)
	for _, launcher := range []string{"shmrun -n 1", "salloc -n 2 shmrun -n 2", "mpiexec.hydra -n 2", mpirun4 + mpirunHere} {
		t.Run(launcher, func(t *testing.T) {
			folder := t.TempDir()
			script := "cd " + folder + "; export SHMCOMM_JOIN_TIMEOUT=10; where='" + probe + ` where'
				shmrun -n 4 $where >shmrun 2>&1
				$where >alone 2>&1
				srun -N 1 -n 2 $where >srun 2>&1
				srun --mpi=pmi2 $where >pmi 2>&1
				` + meetAt(7005) + `srun $where >address 2>&1`
			const submit = `[ $PMI_RANK$OMPI_COMM_WORLD_RANK != 0 ] || sbatch -Q --wait -N 2 -n 4 --ntasks-per-node 2 -o /dev/null --wrap "$0; true"`
			start(t, words(launcher, "sh", "-c", submit, script)).succeeds()
			for name, want := range map[string][2]int{"shmrun": {4, 2}, "alone": {1, 1}, "srun": {2, 1}, "pmi": {4, 2}, "address": {4, 2}} {
				t.Run(name, func(t *testing.T) {
					output, err := os.ReadFile(filepath.Join(folder, name))
					if err != nil {
						t.Fatal(err)
					}
					checkPlaces(t, string(output), want[0], want[1])
				})
			}
		})
	}
}

func TestRanksSeeAllOfTheirNodesGPUs(t *testing.T) {
	for _, flags := range []string{
		"--ntasks-per-node 2 --gpus-per-task 1",
		"--ntasks-per-gpu 1 --gres gpu:2",
		"--ntasks-per-node 2 --gpus-per-node 2 --gpu-bind single:1",
		"--ntasks-per-node 2 --gpus-per-node 2 --gpus 4 --cpus-per-gpu 2",
	} {
		t.Run(flags, func(t *testing.T) {
			output := inBatchOf(t, "-N 2 "+flags, `shmrun -n 4 sh -c 'echo $SLURMD_NODENAME has $CUDA_VISIBLE_DEVICES'`).succeeds()
			if strings.Count(output, " has 0,1\n") != 4 || strings.Count(output, output[:1]+" has") != 2 {
				t.Error(output)
			}
		})
	}
}

func TestNodesMayHaveUnequalSharesOfTheGPUs(t *testing.T) {
	for flags, gpus := range map[string]int{"-N 2 --ntasks-per-node 1 --gpus 5": 5, "-N 1 -n 1 --gpus-per-task 1 : -N 1 -n 3 --gpus-per-task 1": 4} {
		output := inBatchOf(t, flags, `shmrun -n 2 -ppn 1 printenv CUDA_VISIBLE_DEVICES`).succeeds()
		if len(strings.Fields(strings.ReplaceAll(output, ",", " "))) != gpus {
			t.Errorf("with %s, the ranks have:\n%s", flags, output)
		}
	}
}

func TestEveryComponentOfAHeterogeneousJobGetsRanks(t *testing.T) {
	const flags = "-N 1 -n 1 : -N 2 --ntasks-per-node 2"
	checkPlaces(t, inBatchOf(t, flags, "shmrun -n 5 "+probe+" where").succeeds(), 5, 3)
	checkPlaces(t, start(t, words("salloc "+flags+" shmrun -n 5", probe, "where")).succeeds(), 5, 3)
}

func TestShmrunAsATaskSaysThatItLeavesTheAllocationUnused(t *testing.T) {
	need(t, startSlurm)
	job := typed(t, "srun -N 2 -n 2 --pty shmrun -n 2 "+probe+" where", "")
	if !strings.Contains(job.output(), "running on this machine only") {
		job.fatal("no word of the allocation")
	}
}
