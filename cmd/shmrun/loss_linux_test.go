package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
	"github.com/shmcomm/shmcomm/join"
	"github.com/shmcomm/shmcomm/rma"
)

// In these programs one rank halts, and is killed while what the others sent it lies unread.
func init() {
	programs["adders"] = func() { comm.Main(addUntilRankOneDies) }
	programs["barrier-server"] = func() { comm.Main(outliveAClient) }
	programs["halting-client"] = func() { comm.Main(connectAndHalt) }
	programs["unread"] = func() { comm.Main(sendToAHaltedRank) }
}

// halt stops this process, once it has told the test its id.
func halt() error {
	fmt.Fprintln(os.Stderr, "halting", os.Getpid(), "now")
	if err := syscall.Kill(os.Getpid(), syscall.SIGSTOP); err != nil {
		return err
	}
	time.Sleep(time.Hour)
	return nil
}

// awaitStop waits until every thread of one of job's processes has stopped.
func awaitStop(job *jobtest.Job, pid int) {
	job.Until(fmt.Sprintf("process %d to stop", pid), func() bool {
		stopped, _ := jobtest.Stopped(pid)
		return stopped
	})
}

// awaitHalt returns the process id of the rank that has called halt.
func awaitHalt(job *jobtest.Job) int {
	job.Await(" now\n", 1)
	pid, _ := strconv.Atoi(regexp.MustCompile(`halting (\d+)`).FindStringSubmatch(job.Output().Stderr)[1])
	awaitStop(job, pid)
	return pid
}

// killWithMessagesUnread waits for a rank of victim to halt. Then it ends the
// input of sender's rank 0, waits for that to say "sent", and kills the halted rank.
func killWithMessagesUnread(t *testing.T, victim, sender *jobtest.Job, input io.Closer) {
	t.Helper()
	pid := awaitHalt(victim)
	input.Close()
	sender.Await("sent\n", 1)
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
}

func startWithInput(t *testing.T, args ...string) (*jobtest.Job, io.Closer) {
	t.Helper()
	job := jobtest.Command(t, args...)
	input, err := job.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	return job.Start(), input
}

// sendAfterInput makes a call that will wait for the halted rank, and says "sent" once it has had time to send.
func sendAfterInput(call func() error) error {
	if _, err := io.Copy(io.Discard, os.Stdin); err != nil {
		return err
	}
	time.AfterFunc(50*time.Millisecond, func() { fmt.Fprintln(os.Stderr, "sent") })
	return call()
}

// handled prints a death, which is then no failure of this rank's.
func handled(c *comm.Comm, err error) error {
	if !errors.Is(err, comm.ErrPeerGone) {
		return fmt.Errorf("no death was reported: %w", err)
	}
	fmt.Println("rank", c.Rank(), "saw a death")
	return nil
}

func lostOnlyRankOne(t *testing.T, result jobtest.Result) {
	t.Helper()
	result.Ended(t, 137, "was killed by SIGKILL; the job goes on", "lost rank 1 on the way")
	if strings.Count(result.Stderr, "shmrun:") != 2 || strings.Contains(result.Stderr, "fail") {
		t.Errorf("another rank failed too\n%v", result)
	}
}

func addUntilRankOneDies(ctx context.Context, c *comm.Comm) error {
	w, err := rma.New[int64](ctx, c, 1)
	if err != nil {
		return err
	}
	add := func() (err error) {
		for err == nil {
			_, err = rma.Add(ctx, w, 1, 0, 1)
		}
		return err
	}
	if c.Rank() == 1 {
		for range c.Size() - 1 {
			if _, err := comm.Recv[byte](ctx, c, nil, comm.AnySource, 0); err != nil {
				return err
			}
		}
		return halt()
	}
	if err := comm.Send[byte](ctx, c, nil, 1, 0); err != nil {
		return err
	}
	if c.Rank() == 0 {
		return handled(c, sendAfterInput(add))
	}
	return handled(c, add())
}

func TestRanksThatHandleADeathInOneSidedCallsSucceed(t *testing.T) {
	t.Parallel()
	job, input := startWithInput(t, "-simulate", "-H", "a,b", "-n", "4", "-keep-going", jobtest.Self(), "adders")
	killWithMessagesUnread(t, job, job, input)
	result := job.Wait()
	lostOnlyRankOne(t, result)
	wantLines(t, result.Stdout, "rank 0 saw a death", "rank 2 saw a death", "rank 3 saw a death")
}

func outliveAClient(ctx context.Context, c *comm.Comm) error {
	port, err := join.Open(c)
	if err != nil {
		return err
	}
	defer port.Close()
	fmt.Println(port.Address())
	bridge, err := join.Accept(ctx, c, port, 0)
	if err != nil {
		return err
	}
	defer bridge.Comm.Close()
	if err := comm.Send[byte](ctx, bridge.Comm, nil, bridge.Remote[0], 0); err != nil {
		return err
	}
	return handled(c, sendAfterInput(func() error { return coll.Barrier(ctx, bridge.Comm) }))
}

func connectAndHalt(ctx context.Context, c *comm.Comm) error {
	bridge, err := join.Connect(ctx, c, os.Getenv("ADDRESS"), 0)
	if err != nil {
		return err
	}
	if _, err := comm.Recv[byte](ctx, bridge.Comm, nil, bridge.Remote[0], 0); err != nil {
		return err
	}
	return halt()
}

func TestAServerThatHandlesItsClientsDeathSucceeds(t *testing.T) {
	t.Parallel()
	server, input := startWithInput(t, "-n", "1", "-iface", "lo", jobtest.Self(), "barrier-server")
	server.Await("\n", 1)
	address := strings.TrimSpace(server.Output().Stdout)
	client := jobtest.Command(t, "-n", "1", "-iface", "lo", "-x", "ADDRESS="+address, jobtest.Self(), "halting-client").Start()
	killWithMessagesUnread(t, client, server, input)
	client.Wait().Ended(t, 137)
	result := server.Wait()
	result.Ended(t, 0)
	wantLines(t, result.Stdout, address, "rank 0 saw a death")
}

// With the argument "close", rank 0 closes the world itself.
func sendToAHaltedRank(ctx context.Context, c *comm.Comm) error {
	if c.Rank() == 1 {
		if _, err := comm.Recv[byte](ctx, c, nil, 0, 0); err != nil {
			return err
		}
		return halt()
	}
	if err := comm.Send[byte](ctx, c, nil, 1, 0); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, os.Stdin); err != nil {
		return err
	}
	if err := comm.Send(ctx, c, []int{1}, 1, 1); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "sent")
	if os.Args[1] == "close" {
		return handled(c, c.Close())
	}
	return nil
}

func TestAJobThatKeepsGoingMayLoseMessagesWithARank(t *testing.T) {
	for ending, output := range map[string]string{"return": "", "close": "rank 0 saw a death\n"} {
		t.Run(ending, func(t *testing.T) {
			t.Parallel()
			job, input := startWithInput(t, "-simulate", "-H", "a,b", "-keep-going", jobtest.Self(), "unread", ending)
			killWithMessagesUnread(t, job, job, input)
			result := job.Wait()
			if lostOnlyRankOne(t, result); result.Stdout != output {
				t.Errorf("the output is not %q\n%v", output, result)
			}
		})
	}
}

// The ranks are started by hand, since shmrun would end the job for the death alone.
func TestAnyOtherJobFailsForAMessageLostWithARank(t *testing.T) {
	t.Parallel()
	address := jobtest.ReservePort(t)
	rank := func(id string) *jobtest.Job {
		job := jobtest.Launcher(t, jobtest.Self(), "unread", "return")
		job.Env = append(job.Env, "SHMCOMM_RANK="+id, "SHMCOMM_HOST=host"+id, "SHMCOMM_SIZE=2",
			"SHMCOMM_ADDR="+address, "SHMCOMM_SECRET=known to these two ranks")
		return job
	}
	sender, victim := rank("0"), rank("1")
	input, err := sender.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	killWithMessagesUnread(t, victim.Start(), sender.Start(), input)
	victim.Wait()
	sender.Wait().Ended(t, 1, "rank 1 went before it had every message")
}
