package main

import (
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// speak lets a shell script play a rank that uses the library, or MPI.
const speak = `say() { echo "{\"kind\":\"$1\",\"encrypt\":true$2}" >&$SHMCOMM_CONTROL_FD; }
fail() { say failed ",\"failure\":{\"cause\":\"$1\",\"blame\":$2,\"code\":$3}"; }
pmi() { echo "cmd=$*" >&$PMI_FD; read reply <&$PMI_FD; }
`

func TestHowAJobIsJudged(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		for _, c := range []struct {
			rank2, others string
			code          int
			want          string
		}{
			{"exit 3", stubbornSleep, 3, "exited with code 3"},
			{"kill -KILL $$", stubbornSleep, 137, "was killed by SIGKILL"},
			{"say joining; fail broken -1 5", "say joining", 5, "failed: broken"},
			{"say joining; fail broken -1 5; sleep 1000", "sleep 1000", 5, "failed: broken"},
			{"true", "say joining; sleep 1000", 1, "without joining"},
			{"say joining", "say joining; pmi barrier_in", 1, "without joining"},
			{"say joining; say left; pmi barrier_in; sleep 1000", "say joining; pmi barrier_in; fail gone 2 1", 1, "still needed it"},
			{"pmi init pmi_version=1", "sleep 1000", 1, "MPI_Finalize"},
			{"pmi abort exitcode=7", "sleep 1000", 7, "aborted the job with code 7"},
			{"pmi abort exitcode=0", "sleep 1000", 1, "aborted the job with code 0"},
			{"pmi nonsense", "sleep 1000", 1, `unknown command "nonsense"`},
		} {
			result := jobtest.Run(t, sh(append(where, "-n", "4"), speak+"if [ $r = 2 ]; then "+c.rank2+"; else "+c.others+"; fi")...)
			if result.Ended(t, c.code, c.want); !strings.HasPrefix(result.Stderr, "shmrun: rank 2 ") {
				t.Errorf("%s: rank 2 is not named first\n%v", c.rank2, result)
			}
		}
	})
}

const stubbornSleep = "trap '' TERM; sleep 1000"

func TestExitWithoutLeavingIsNoFailureInItself(t *testing.T) {
	jobtest.Run(t, sh(flags("-n", "3"), speak+"say joining; say something-newer; pmi barrier_in")...).Succeeded(t)
}
