package boot

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestASlowStartSaysWhomItWaitsFor(t *testing.T) {
	spread := newHandJob(t, 3)
	for _, c := range []struct {
		job  *handJob
		rank int
		want string
	}{
		{newOneHostJob(t, 3), 1, "rank 1 of 3 has waited 1ms for ranks 0,2;"},
		{newHandJob(t, 3), 0, "rank 0 of 3 has waited 1ms for ranks 1-2;"},
		{spread, 2, "for rank 0 at " + spread.address},
	} {
		p := must(readPlan(variables(c.job.rankEnv(c.rank, "")), inheritance{}))
		said := make(chan string, 4)
		p.slow = slowNotice{time.Millisecond, func(line string) { said <- line }}
		startPlan(t.Context(), t, p)
		if line := await(t, said); !strings.Contains(line, c.want) {
			t.Errorf("got %q, want %q", line, c.want)
		}
	}
}

func TestAProgramThatIsTheTaskOfSrunPtyIsARank(t *testing.T) {
	const want = "0/3 on one host"
	if got := outcomeOf(ptyShell+" SLURM_TASK_PID="+strconv.Itoa(os.Getpid()), inheritance{}); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
