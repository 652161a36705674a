package chaos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
)

// Chaos accepts any error that a kill explains. This is the quiet case, where
// each must name the victim and the survivors can carry on.
func TestSurvivorsNameTheDeadRankAndCarryOn(t *testing.T) {
	for _, layout := range []string{"AAA", "ABC", "AABB", strings.Repeat("A", 18)} {
		for _, victim := range []int{0, len(layout) - 1} {
			t.Run(fmt.Sprintf("%s/%d", layout, victim), func(t *testing.T) {
				jobs := plan{Layout: layout, ByHand: true, SingleCopy: true}.start(t, "death", strconv.Itoa(victim))
				for _, job := range jobs {
					job.Await("waiting", 1)
				}
				jobs[victim].Signal(syscall.SIGKILL)
				for rank, job := range jobs {
					if result := job.Wait(); rank != victim {
						result.Succeeded(t)
					}
				}
			})
		}
	}
}

func deathRank() {
	watchForHang()
	ctx := context.Background()
	victim, _ := strconv.Atoi(os.Args[1])
	world, err := comm.Init(ctx)
	expect(err == nil, "%v", err)
	color := 0
	if world.Rank() == victim {
		color = -1
	}
	survivors, err := world.Split(ctx, color, 0)
	expect(err == nil, "%v", err)
	if survivors == nil {
		fmt.Println("waiting")
		time.Sleep(time.Hour)
	}

	large := make([]byte, 1<<20)
	requests := []comm.Request{
		comm.Irecv[byte](world, nil, victim, 0),
		comm.Irecv[byte](world, nil, comm.AnySource, 0),
		comm.Isend(world, large, victim, 0),
	}
	fmt.Println("waiting")
	var errs []error
	for _, request := range requests {
		_, err := request.Wait(ctx)
		errs = append(errs, err)
	}
	_, err = comm.Probe(ctx, world, victim, 0)
	errs = append(errs, err, comm.Send(ctx, world, large[:1], victim, 0))

	count, err := coll.AllreduceValue(ctx, survivors, 1, coll.Sum)
	expect(err == nil && count == world.Size()-1, "the survivors counted %d: %v", count, err)
	for i, err := range append(errs, coll.Barrier(ctx, world)) {
		op, _ := errors.AsType[*comm.OpError](err)
		named := errors.Is(err, comm.ErrPeerGone) && op.Peer == victim && strings.Contains(err.Error(), "rank "+os.Args[1]+" ")
		expect(named, "call %d of rank %d does not blame rank %d: %v", i, world.Rank(), victim, err)
	}
	_ = world.Close() // it may report the offer as lost
}

func TestCloseReportsAMessageThatDiedUnread(t *testing.T) {
	jobs := plan{Layout: "AB", ByHand: true}.start(t, "loss")
	sender, receiver := jobs[0], jobs[1]
	sender.Await("waiting", 1)
	receiver.Await("waiting", 1)
	receiver.Signal(syscall.SIGSTOP)
	require(t, unix.Waitid(unix.P_PID, receiver.Process.Pid, new(unix.Siginfo), unix.WSTOPPED|unix.WNOWAIT, nil))
	sender.Signal(syscall.SIGUSR1)
	sender.Await("closing", 1)
	receiver.Signal(syscall.SIGKILL)
	receiver.Wait()
	sender.Wait().Succeeded(t)
}

func lossRank() {
	watchForHang()
	ctx, stopped := context.Background(), make(chan os.Signal, 1)
	signal.Notify(stopped, syscall.SIGUSR1)
	world, err := comm.Init(ctx)
	expect(err == nil && coll.Barrier(ctx, world) == nil, "the ranks did not meet: %v", err)
	fmt.Println("waiting")
	<-stopped
	expect(comm.SendValue(ctx, world, 1, 1, 0) == nil, "the send did not complete")
	fmt.Println("closing")
	err = world.Close()
	expect(errors.Is(err, comm.ErrPeerGone) && strings.Contains(err.Error(), "rank 1"), "Close gave %v", err)
}
