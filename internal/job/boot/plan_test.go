package boot

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// variables reads "A=1 B=2"; a later value wins.
func variables(text string) environment {
	values := map[string]string{}
	for word := range strings.SplitSeq(text, " ") {
		name, value, _ := strings.Cut(word, "=")
		values[name] = value
	}
	return func(name string) string { return values[name] }
}

const (
	meetAt      = " SHMCOMM_ADDR=node0:7077 SHMCOMM_SECRET=0123456789abcdef"
	batchScript = " SLURM_JOB_ID=5 SLURM_PROCID=0 SLURM_NTASKS=8"
	srunOneNode = " SLURM_JOB_ID=5 SLURM_STEP_ID=0 SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=3 SLURM_STEP_NUM_NODES=1"
	srunTwoNode = srunOneNode + " SLURM_STEP_NUM_NODES=2"
	firstTask   = srunOneNode + " SLURM_PROCID=0 SLURM_NODEID=0 SLURM_STEP_TASKS_PER_NODE=3"
	ptyShell    = firstTask + " SLURM_PTY_PORT=4000"
	mpirunLocal = " OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_SIZE=4 PMIX_RANK=1 PMIX_NAMESPACE=77"
	pmiRank     = " PMI_RANK=1 PMI_SIZE=2"
	shmrunRank  = pmiRank + " SHMCOMM_RANK=1 SHMCOMM_SIZE=2 SHMCOMM_LOCAL_SIZE=2"
)

func outcomeOf(text string, in inheritance) string {
	p, err := readPlan(variables(text), in)
	switch {
	case err != nil:
		return err.Error()
	case p.size == 1:
		return "alone"
	case p.oneHost:
		return fmt.Sprintf("%d/%d on one host", p.rank, p.size)
	}
	return fmt.Sprintf("%d/%d over TCP", p.rank, p.size)
}

func TestTheNearestLauncherIsJoinedOrRefused(t *testing.T) {
	none, withPMI := inheritance{}, inheritance{pmi: os.Stdin}
	withShmrun := inheritance{pmi: os.Stdin, control: os.Stdin}
	for _, tc := range []struct {
		name, env string
		in        inheritance
		want      string
	}{
		{"no launcher", "", none, "alone"},
		{"batch script", batchScript + meetAt, none, "alone"},
		{"salloc's shell", srunOneNode + " SLURM_STEP_ID=4294967290", none, "alone"},
		{"the shell of srun --pty", ptyShell, none, "alone"},
		{"the same, with PMI", ptyShell + " PMI_JOBID=5.0 PMI_RANK=0 PMI_SIZE=3", withPMI, "alone"},
		{"the same, with PMIx", ptyShell + " PMIX_NAMESPACE=slurm.pmix.5.0 PMIX_RANK=0", none, "alone"},
		{"shmrun in that shell", ptyShell + " PMI_JOBID=5.0" + shmrunRank + " SLURM_STEP_NUM_TASKS=2", withShmrun, "1/2 on one host"},
		{"another task of srun --pty", ptyShell + " SLURM_PROCID=1", none, "1/3 on one host"},
		{"a job submitted from a step", firstTask + " SLURM_GTIDS=0", none, "alone"},
		{"the same, from a step with PMI", firstTask + " SLURM_GTIDS=0 PMI_JOBID=4.0 PMI_RANK=2 PMI_SIZE=3", none, "alone"},
		{"srun's first task", firstTask + " SLURM_GTIDS=0,1,2", none, "0/3 on one host"},
		{"by hand", "SHMCOMM_RANK=1 SHMCOMM_SIZE=2\r\n" + meetAt, none, "1/2 over TCP"},
		{"by hand, alone", "SHMCOMM_RANK=0 SHMCOMM_SIZE=1 PALS_RANKID=3", none, "alone"},
		{"shmrun", shmrunRank, withShmrun, "1/2 on one host"},
		{"shmrun on two hosts in a step", shmrunRank + srunOneNode + " SHMCOMM_LOCAL_SIZE=1", withShmrun, "1/2 over TCP"},
		{"mpiexec", pmiRank + " MPI_LOCALNRANKS=2", withPMI, "1/2 on one host"},
		{"mpiexec in shmrun", shmrunRank + " MPI_LOCALNRANKS=1", withPMI, "1/2 over TCP"},
		{"srun with PMI", srunOneNode + " PMI_RANK=2 PMI_SIZE=3", withPMI, "2/3 on one host"},
		{"srun", srunOneNode, none, "2/3 on one host"},
		{"srun with PMIx", srunOneNode + " PMIX_RANK=2", none, "2/3 on one host"},
		{"srun on two nodes", srunTwoNode + meetAt, none, "2/3 over TCP"},
		{"mpirun in a step", srunTwoNode + mpirunLocal, none, "1/4 on one host"},
		{"mpirun in shmrun", shmrunRank + mpirunLocal, none, "1/4 on one host"},
		{"a foreign launcher's only rank", "RANK=0 WORLD_SIZE=1", none, "alone"},

		{"srun with no address", srunTwoNode, none, "or use srun --mpi=pmi2"},
		{"mpirun with no address", mpirunLocal + " OMPI_COMM_WORLD_LOCAL_SIZE=2", none, "passes them on with -x"},
		{"a wrapper closed the socket", shmrunRank, none, "a wrapper may have closed it"},
		{"the same, in a step of one", shmrunRank + srunOneNode + " SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1", none, "a wrapper may have closed it"},
		{"PMIx", "PMIX_RANK=0", none, "to run alone, set SHMCOMM_RANK=0 and SHMCOMM_SIZE=1"},
		{"torchrun", "RANK=0 WORLD_SIZE=2", none, "started by torchrun"},
		{"Horovod", "HOROVOD_RANK=0 HOROVOD_SIZE=2", none, "started by Horovod"},
		{"no secret", "SHMCOMM_RANK=1 SHMCOMM_SIZE=2 SHMCOMM_ADDR=a:1", none, "SHMCOMM_SECRET (a long"},
		{"no rank", "SHMCOMM_SIZE=2" + meetAt, none, `SHMCOMM_RANK="": want a whole number`},
		{"no port", "SHMCOMM_RANK=1 SHMCOMM_SIZE=2" + meetAt + " SHMCOMM_ADDR=node0", none, "host and a port"},
		{"rank too high", "SHMCOMM_RANK=2 SHMCOMM_SIZE=2", none, "ranks run from 0 to 1"},
		{"job too large", "SHMCOMM_RANK=0 SHMCOMM_SIZE=65537", none, "from 1 to 65536 ranks"},
		{"host too large", srunOneNode + " SLURM_STEP_NUM_TASKS=1025", none, "the limit is 1024"},
		{"bad ports", "SHMCOMM_PORTS=9-1", none, "a rising range"},
		{"bad timeout", "SHMCOMM_LINK_TIMEOUT=soon", none, "want a positive time"},
	} {
		if got := outcomeOf(tc.env, tc.in); !strings.Contains(got, tc.want) || tc.want == "alone" && got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestTimeoutsTakeUnitsOrSeconds(t *testing.T) {
	p, err := readPlan(variables("SHMCOMM_LINK_TIMEOUT=4.5 SHMCOMM_JOIN_TIMEOUT=2M"), inheritance{})
	if err != nil || p.linkTimeout != 4500*time.Millisecond || p.joinTimeout != 2*time.Minute {
		t.Errorf("got %+v, %v", p, err)
	}
}
