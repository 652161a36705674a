//go:build cluster

package bench

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/launch/bench/child"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// The rows cover every operation of the C twin, and both transports.
func TestTwinUnderMPICH(t *testing.T) {
	const line = "-rounds 1 -peers mpich -sizes 1000 ^(bound|ghosts|tcp)/"
	listed := jobtest.Run(t, strings.Fields("bench compare -list "+line)...)
	listed.Ended(t, 0)
	wantRows(t, line, len(regexp.MustCompile(`(?m)^\w+/`).FindAllString(listed.Stdout, -1)), "mpich")
}

func TestTwinUnderOpenMPIAcrossHosts(t *testing.T) {
	openMPI := os.Getenv("SHMCOMM_TEST_CONDA")
	if openMPI == "" {
		t.Fatal("set SHMCOMM_TEST_CONDA as .ci/run does")
	}
	out, err := child.Output(t.Context(), nil, "./veth", jobtest.Shmrun(t), "bench", "compare", "-H", "a,b,c,d,e,f", "-one-machine",
		"-mpi", openMPI, "-rounds", "1", "-time", "1ms", "-format", "csv", "-sizes", "8", "/(window|mix)/")
	if err != nil {
		t.Fatal(err)
	}
	wantJudged(t, out, 4, "openmpi")
}
