package chaos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/job/session"
	"github.com/shmcomm/shmcomm/internal/progress"
)

var momentLine = regexp.MustCompile(`(?m)^at (\d+)$`)

// BenchmarkRecovery gives the median time from a rank's SIGKILL, amid allreduces, until
// the last of 16 survivors on its host is through Shrink and another allreduce.
func BenchmarkRecovery(b *testing.B) {
	var times []time.Duration
	for b.Loop() {
		times = append(times, recovery(b, 17, 1+len(times)%16, progress.DefaultTiming.Stall))
	}
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)/2]), "ns/op")
	b.ReportMetric(float64(times[len(times)-1]), "worst-ns")
}

func TestRecoveryNeedsNoCallToStall(t *testing.T) { recovery(t, 10, 3, time.Hour) }

func recovery(t testing.TB, ranks, victim int, stall time.Duration) time.Duration {
	p := plan{Layout: strings.Repeat("A", ranks), KeepGoing: true, SingleCopy: true}
	result := p.start(t, "recover", strconv.Itoa(victim), stall.String())[0].Wait()
	var moments []int64
	for _, match := range momentLine.FindAllStringSubmatch(result.Stdout, -1) {
		moment, _ := strconv.ParseInt(match[1], 10, 64)
		moments = append(moments, moment)
	}
	if len(moments) != ranks {
		t.Fatal(result)
	}
	return time.Duration(slices.Max(moments) - slices.Min(moments))
}

func recoverRank() {
	watchForHang()
	session.Timing.Stall, _ = time.ParseDuration(os.Args[2])
	victim, _ := strconv.Atoi(os.Args[1])
	comm.Main(func(ctx context.Context, world *comm.Comm) (err error) {
		for step := 0; err == nil; step++ {
			if step == 20 && world.Rank() == victim {
				fmt.Println("at", time.Now().UnixNano())
				_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			}
			_, err = coll.AllreduceValue(ctx, world, 1, coll.Sum)
		}
		expect(errors.Is(err, comm.ErrPeerGone), "%v", err)
		c, err := world.Shrink(ctx)
		expect(err == nil, "%v", err)
		count, err := coll.AllreduceValue(ctx, c, 1, coll.Sum)
		recovered := time.Now()
		expect(err == nil && count == world.Size()-1, "the survivors counted %d: %v", count, err)
		err = coll.Barrier(ctx, c) // printing and leaving would take the CPU from the rest
		fmt.Println("at", recovered.UnixNano())
		return err
	})
}
