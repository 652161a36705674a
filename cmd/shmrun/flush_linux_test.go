package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/launch/wire"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func init() {
	programs["one-halts"] = func() {
		if len(os.Args) > 1 {
			signal.Ignore(os.Interrupt)
		}
		comm.Main(func(ctx context.Context, c *comm.Comm) error {
			if _, err := coll.AllreduceValue(ctx, c, 1, coll.Sum); err != nil {
				return err
			} else if c.Rank() == 1 {
				return halt()
			}
			fmt.Println("up")
			time.Sleep(time.Hour)
			return nil
		})
	}
}

func TestARankThatDoesNotHandOverItsTraceIsNamed(t *testing.T) {
	t.Parallel()
	trace := filepath.Join(t.TempDir(), "trace.json")
	job := jobtest.Command(t, "-n", "2", "-trace", trace, jobtest.Self(), "one-halts").Start()
	job.Await("up\n", 1)
	awaitHalt(job)
	job.Signal(os.Interrupt)
	job.Wait().Ended(t, 130, "rank 1 did not answer in time, so traces, statistics and profiles may be incomplete")
	wantCalls(t, trace, "AllreduceValue", 0)
}

func TestARankInStartUpIsNotSaidToHaveATrace(t *testing.T) {
	t.Parallel()
	result := jobtest.Run(t, append(sh(flags("-n", "2", "-stats"), `[ $r = 0 ] || exit 0; exec "$0" idle`), jobtest.Self())...)
	if result.Ended(t, 1, "rank 1"); strings.Contains(result.Stderr, "did not answer") {
		t.Error(result)
	}
}

func TestASecondSignalKillsWhileProfilesAreAwaited(t *testing.T) {
	t.Parallel()
	prefix := filepath.Join(t.TempDir(), "mem")
	job := jobtest.Command(t, "-n", "2", "-memprofile", prefix, "-grace", "1h", jobtest.Self(), "one-halts", "deaf").Start()
	job.Await("up\n", 1)
	awaitHalt(job)
	job.Signal(os.Interrupt)
	job.Until("rank 0's profile", func() bool {
		file, err := os.Stat(prefix + ".0.pprof")
		return err == nil && file.Size() > 0
	})
	time.Sleep(wire.SignalEcho)
	job.Signal(os.Interrupt)
	job.Wait().Ended(t, 130, "got SIGKILL")
}
