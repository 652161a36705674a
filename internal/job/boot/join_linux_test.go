package boot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/job/pmi"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// checkJob compares what the ranks were told with what they really share.
func checkJob(t *testing.T, jobs []*Job, host ...int) {
	t.Helper()
	for rank, job := range jobs {
		job.Segment.Bytes()[rank]++
		must(job.Annex.WriteAt([]byte{1}, int64(rank)))
	}
	for rank, job := range jobs {
		if job.Rank != rank || job.ID != jobs[0].ID || job.Secret != jobs[0].Secret || !slices.Equal(job.Host, host) {
			t.Fatalf("rank %d got %+v, want hosts %v", rank, job, host)
		}
		local := len(neighbours(host, rank))
		if len(job.Segment.Bytes()) != pageEach(local) || job.RanksPerCPU != (local+sys.UsableCPUs()-1)/sys.UsableCPUs() {
			t.Errorf("rank %d of %d on its host: %d bytes, %d ranks a CPU", rank, local, len(job.Segment.Bytes()), job.RanksPerCPU)
		}
		if oneHost := local == len(jobs); oneHost != (job.Listener == nil) || oneHost != (job.Address == nil) {
			t.Fatalf("rank %d listens on %v and knows %v", rank, job.Listener, job.Address)
		}
		annex := make([]byte, len(jobs))
		job.Annex.ReadAt(annex, 0)
		for peer := range jobs {
			if shared := host[peer] == host[rank]; shared != (job.Segment.Bytes()[peer] == 1) || shared != (annex[peer] == 1) {
				t.Errorf("ranks %d and %d: sharing should be %v", rank, peer, shared)
			}
			if job.Address != nil && job.Address[peer] != jobs[peer].Listener.Addr().String() {
				t.Errorf("rank %d would dial rank %d at %s, not %v", rank, peer, job.Address[peer], jobs[peer].Listener.Addr())
			}
		}
	}
}

func wantText(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

// Every rank here has one host name, so only the segment tells hosts apart.
func TestAHostIsTheRanksThatShareASegment(t *testing.T) {
	checkJob(t, joined(t, newHandJob(t, 5).startOn("n.a.org", "n.b.org", "n.a.org", "n.b.org", "")...), 0, 1, 0, 1, 4)
	checkJob(t, joined(t, newHandJob(t, 3).startOn("", "", "")...), 0, 0, 0)
}

func TestTwentyJobsStartAtOnce(t *testing.T) {
	var spread, local [][]*pending
	for range 10 {
		l := newPMILauncher(t, 3)
		spread = append(spread, []*pending{l.start(t, 0, ""), l.start(t, 1, "SHMCOMM_HOST=b"), l.start(t, 2, "")})
		local = append(local, newOneHostJob(t, 3).startOn("", "", ""))
	}
	for i := range spread {
		checkJob(t, joined(t, spread[i]...), 0, 1, 0)
		checkJob(t, joined(t, local[i]...), 0, 0, 0)
	}
}

func TestStrangersAtTheRendezvousStallNothing(t *testing.T) {
	h := newHandJob(t, 2)
	root := h.start(0, "")
	silent, garbled := h.dial(), h.dial()
	garbled.Write([]byte("GET / HTTP/1.0\r\n\r\n"))
	if reply, _ := io.ReadAll(garbled); len(reply) > 0 {
		t.Errorf("a stranger was told %q", reply)
	}
	if err := h.start(1, "SHMCOMM_SECRET=that-of-another-job").failure(t); !errors.Is(err, link.ErrSecret) {
		t.Errorf("another job's rank got %v", err)
	}
	checkJob(t, joined(t, root, h.start(1, "SHMCOMM_HOST=b")), 0, 1)
	if _, err := silent.Read(make([]byte, 1)); err == nil {
		t.Error("the silent stranger is still connected")
	}
}

func TestUselessAddressesOfRankZeroAreSkipped(t *testing.T) {
	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()
	right, another, closed := newHandJob(t, 2), newHandJob(t, 2), newHandJob(t, 2)
	for _, h := range []*handJob{right, another} {
		h.start(0, "")
		h.dial()
	}
	j := &joiner{plan: must(readPlan(variables(right.rankEnv(1, "")), inheritance{}))}
	conn, err := j.dialAny(t.Context(), []string{silent.Addr().String(), another.address, closed.address, right.address})
	if err != nil || conn.RemoteAddr().String() != right.address {
		t.Fatalf("got %v, %v", conn, err)
	}
	conn.Close()
}

func TestAnotherVersionIsRefusedOnBothSides(t *testing.T) {
	newer := []byte("shmcomm\x00\x63\x00\x00\x00\x01" + strings.Repeat("\x00", 27))
	h := newHandJob(t, 3)
	root := h.start(0, "")
	conn := h.dial()
	conn.Write(newer)
	io.ReadAll(conn)
	impatient := follower(t, h.rankEnv(2, ""))
	defer impatient.conn.Close()
	impatient.send(note{Ready: &ready{Rank: 2}})
	wantText(t, root.failure(t), "claimed rank 1: incompatible versions")

	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	guest := h.start(1, "SHMCOMM_ADDR="+l.Addr().String())
	conn = must(l.Accept())
	defer conn.Close()
	conn.Write(newer)
	if err := guest.failure(t); !errors.Is(err, link.ErrVersion) {
		t.Errorf("got %v", err)
	}
}

func forBothMeetings(t *testing.T, size int, f func(*testing.T, *handJob)) {
	for name, newJob := range map[string]func(testing.TB, int) *handJob{"rendezvous": newHandJob, "one host": newOneHostJob} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f(t, newJob(t, size))
		})
	}
}

func TestTwoProcessesWithOneRankAreRefused(t *testing.T) {
	forBothMeetings(t, 3, func(t *testing.T, h *handJob) {
		if h.address != "" {
			h.start(0, "")
		}
		for _, r := range []*pending{h.start(1, ""), h.start(1, "")} {
			wantText(t, r.failure(t), "two processes claim to be rank 1")
		}
	})
}

func TestDifferingSizesAreRefused(t *testing.T) {
	forBothMeetings(t, 3, func(t *testing.T, h *handJob) {
		larger := *h
		larger.env = strings.ReplaceAll(h.env, "SIZE=3", "SIZE=4")
		for _, r := range []*pending{h.start(0, ""), larger.start(1, "")} {
			wantText(t, r.failure(t), "rank 1 was told 4")
		}
	})
}

func TestTheTimeoutNamesMissingRanksToAll(t *testing.T) {
	forBothMeetings(t, 7, func(t *testing.T, h *handJob) {
		wantMissing(t, h, h.rankEnv(3, ""), "still missing: ranks 1,4-6", h.rankEnv(2, ""))
	})
}

// wantMissing runs rank 0 and the patient ranks. Once they have all reported, a last rank does
// so just as its time runs out. Every one of them must fail with want.
func wantMissing(t *testing.T, h *handJob, last, want string, patient ...string) {
	root := standIn(t, h.rankEnv(0, ""))
	defer root.job.discard()
	defer root.disperse()
	must(0, root.enterHost(must(root.locateRendezvous())))
	var ranks []*pending
	for _, env := range patient {
		ranks = append(ranks, start(t.Context(), t, env, inheritance{}))
	}
	m := cmp.Or(root.world, root.host)
	for all := false; !all; time.Sleep(time.Millisecond) {
		m.update(func() { all = len(m.ready) == 1+len(patient) })
	}

	j := standIn(t, last)
	defer j.job.discard()
	defer j.disperse()
	w := must(j.findLeader(j.hostName(), "meet its leader"))
	j.deadline = time.Now()
	must(0, j.follow(w))

	placed, err := root.leaveRendezvous()
	if err == nil {
		err = root.giveSegment(placed)
	}
	wantText(t, err, want)
	root.announceFailure(err)
	wantText(t, j.takeSegment(), want)
	for _, r := range ranks {
		wantText(t, r.failure(t), want)
	}
}

func TestAnAbsentRendezvousIsNamed(t *testing.T) {
	h := newHandJob(t, 3)
	for _, r := range []*pending{h.start(1, "SHMCOMM_JOIN_TIMEOUT=0.2"), h.start(2, "SHMCOMM_JOIN_TIMEOUT=0.2")} {
		wantText(t, r.failure(t), h.address)
	}
}

func TestARankThatLeavesDuringStartUpIsBlamed(t *testing.T) {
	h := newHandJob(t, 3)
	root := h.start(0, "")
	j := standIn(t, h.rankEnv(2, ""))
	conn := h.dial()
	must(j.greet(j.newLine(must(j.introduce(t.Context(), conn, j.networkSecret(), anyChair)), 0)))
	conn.Close()
	if blamed, ok := errors.AsType[*PeerError](root.failure(t)); !ok || blamed.Rank != 2 {
		t.Errorf("got %v", root.err)
	}
}

func TestCancellingEndsTheWait(t *testing.T) {
	l, h := newPMILauncher(t, 2), newHandJob(t, 3)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	for _, r := range []*pending{
		start(ctx, t, h.rankEnv(0, ""), inheritance{}),
		start(ctx, t, newHandJob(t, 2).rankEnv(1, ""), inheritance{}),
		start(ctx, t, newOneHostJob(t, 2).rankEnv(1, ""), inheritance{}),
		start(ctx, t, pmiRank, inheritance{pmi: l.ranks[1]}),
	} {
		if err := r.failure(t); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	}
}

func TestJoiningEndsWithTheLauncher(t *testing.T) {
	l := newPMILauncher(t, 2)
	r := l.start(t, 0, "MPI_LOCALNRANKS=2")
	other := must(pmi.NewClient(l.ranks[1]))
	must(0, other.Barrier()) // and then it never comes to the meeting
	l.die()
	wantText(t, r.failure(t), "launcher")
}

func TestOnlyARankThatSucceededFinalizes(t *testing.T) {
	l := newPMILauncher(t, 3)
	jobs := joined(t, l.start(t, 0, "MPI_LOCALNRANKS=3"), l.start(t, 1, "MPI_LOCALNRANKS=3"), l.start(t, 2, "MPI_LOCALNRANKS=3"))
	checkJob(t, jobs, 0, 0, 0)
	orphaned := make(chan int, len(jobs))
	for rank, job := range jobs {
		job.Watch(func(int) {}, func() { orphaned <- rank })
	}
	if err := errors.Join(jobs[0].Close(false), jobs[1].Close(true)); err != nil {
		t.Fatal(err)
	}
	if l.phase(0) != pmi.Finalized || l.phase(1) != pmi.Active {
		t.Errorf("phases %v and %v", l.phase(0), l.phase(1))
	}
	l.die()
	if rank := await(t, orphaned); rank != 2 {
		t.Errorf("rank %d was told that the launcher had gone", rank)
	}
}

func TestWatchMovesOnToTheNextRankOfTheHost(t *testing.T) {
	jobs := joined(t, newHandJob(t, 5).startOn("a", "a", "b", "a", "a")...)
	gone := make(chan int, len(jobs))
	jobs[4].Close(false)
	jobs[2].Close(false)
	jobs[1].Watch(func(rank int) { gone <- rank }, nil)
	for _, step := range []struct{ close, want int }{{3, 3}, {3, 4}, {0, 0}} {
		jobs[step.close].Close(true)
		if got := await(t, gone); got != step.want {
			t.Fatalf("rank %d went, want %d", got, step.want)
		}
	}
}

func BenchmarkJoin(b *testing.B) {
	for _, size := range []int{2, 64} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				for _, job := range joined(b, newOneHostJob(b, size).startOn(make([]string, size)...)...) {
					job.discard()
				}
			}
		})
	}
}
