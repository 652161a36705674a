//go:build cluster

package bench

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/shmcomm/shmcomm/internal/launch/bench/child"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// The rows cover every operation of the C twin, and both transports.
func TestTwinUnderMPICH(t *testing.T) {
	wantRows(t, "-rounds 1 -peers mpich ^bound/(barrier|split|allgather/|alltoall/|halo/1K|inplace/1K|face..../8K) ^(bound|tcp)/.*/(8|64)B", 32, "mpich")
}

func TestTwinUnderOpenMPIAcrossHosts(t *testing.T) {
	openMPI := os.Getenv("SHMCOMM_TEST_CONDA")
	if openMPI == "" {
		t.Fatal("set SHMCOMM_TEST_CONDA as .ci/run does")
	}
	out, err := child.Output(t.Context(), nil, "./veth", jobtest.Shmrun(t), "bench", "compare", "-H", "a,b,c,d,e,f", "-one-machine",
		"-mpi", openMPI, "-rounds", "1", "-time", "1ms", "-format", "json", "/(window|allreduce)/8B")
	if err != nil {
		t.Fatal(err)
	}
	var r comparison
	if err := json.Unmarshal([]byte(out), &r); err != nil {
		t.Fatalf("%v in\n%s", err, out)
	}
	r.want(t, 3, "openmpi")
}
