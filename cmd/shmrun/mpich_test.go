//go:build cluster

package main

import (
	"os/exec"
	"testing"

	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

const mpiProgram = `
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
	int rank, sum, neighbours;
	MPI_Comm host;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (argc > 1 && rank == 2)
		MPI_Abort(MPI_COMM_WORLD, 7);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
	MPI_Comm_size(host, &neighbours);
	printf("rank %d sum %d of %d\n", rank, sum, neighbours);
	return MPI_Finalize();
}
`

func TestMPICHProgramRuns(t *testing.T) {
	source := writeFile(t, "sum.c", mpiProgram)
	program := source + ".out"
	if out, err := exec.Command("mpicc.mpich", "-o", program, source).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	run := func(args ...string) jobtest.Result {
		return jobtest.Run(t, append(flags("-x", "UCX_TLS=self,sm"), args...)...)
	}
	wantLines(t, run("-n", "3", program).Succeeded(t), "rank 0 sum 3 of 3", "rank 1 sum 3 of 3", "rank 2 sum 3 of 3")
	wantLines(t, run(append(rsh(t, login), "-H", "far-a:2,far-b", "-map-by", "node", program)...).Succeeded(t),
		"rank 0 sum 3 of 2", "rank 1 sum 3 of 1", "rank 2 sum 3 of 2")
	run("-n", "3", program, "abort").Ended(t, 7, "shmrun: rank 2 aborted")
}
