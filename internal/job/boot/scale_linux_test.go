package boot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
	"github.com/shmcomm/shmcomm/internal/testing/relay"
)

func TestRankZeroHoldsOneConnectionForEachHost(t *testing.T) {
	const hosts, size = 3, 18
	h, r := newHandJob(t, size), relay.New(t, nil)
	ranks, want := []*pending{h.start(0, "")}, []int{0}
	h.dial() // so that no call has to be repeated
	through := r.Before(h.address)
	for rank := 1; rank < size; rank++ {
		ranks = append(ranks, h.start(rank, fmt.Sprintf("SHMCOMM_ADDR=%s SHMCOMM_HOST=%d", through, (rank-1)%hosts)))
		want = append(want, 1+(rank-1)%hosts)
	}
	checkJob(t, joined(t, ranks...), want...)
	if connections, _ := r.Counts(); connections != hosts {
		t.Errorf("%d connections from %d hosts", connections, hosts)
	}
}

func TestRanksOfAHostMayKnowRankZeroByDifferentAddresses(t *testing.T) {
	h, r := newHandJob(t, 8), relay.New(t, nil)
	addresses := []string{h.address, r.Before(h.address)}
	var ranks []*pending
	for rank := range 8 {
		ranks = append(ranks, h.start(rank, fmt.Sprintf("SHMCOMM_ADDR=%s SHMCOMM_HOST=%d", addresses[rank%2], rank/4)))
	}
	checkJob(t, joined(t, ranks...), 0, 0, 0, 0, 4, 4, 4, 4)
}

// invent gives the reports of a job whose ranks have those leaders.
func invent(size int, leaderOf func(rank int) int) map[int]*ready {
	random := rand.New(rand.NewPCG(1, 1))
	reports := map[int]*ready{}
	for rank := range size {
		leader := leaderOf(rank)
		reports[rank] = &ready{Rank: rank, Leader: leader, IP: fmt.Sprintf("10.1.%d.%d", leader/256, leader%256), Port: 1 + random.IntN(65535), Patience: time.Hour}
	}
	return reports
}

func checkLayout(t *testing.T, placed *layout, reports map[int]*ready) {
	t.Helper()
	host, address, err := placed.expand(len(reports))
	if err != nil {
		t.Fatal(err)
	}
	lowest := map[int]int{}
	for rank := range len(reports) {
		r := reports[rank]
		if _, seen := lowest[r.Leader]; !seen {
			lowest[r.Leader] = rank
		}
		if host[rank] != lowest[r.Leader] || address[rank] != net.JoinHostPort(r.IP, strconv.Itoa(r.Port)) {
			t.Fatalf("rank %d is on host %d at %s, and reported %+v", rank, host[rank], address[rank], r)
		}
	}
}

func TestTheLayoutOfAThousandHostsIsSmall(t *testing.T) {
	const hosts, each = 1000, 64
	random := rand.New(rand.NewPCG(2, 2))
	for name, test := range map[string]struct {
		leaderOf func(rank int) int
		limit    int
	}{
		"by slot":   {func(rank int) int { return rank/each*each + 5 }, 4 * hosts * each},
		"by node":   {func(rank int) int { return rank % hosts }, 4 * hosts * each},
		"at random": {func(int) int { return random.IntN(hosts) }, maxNote / 4},
		"one each":  {func(rank int) int { return rank }, maxNote / 2},
	} {
		reports := invent(hosts*each, test.leaderOf)
		placed := must(newLayout(reports))
		checkLayout(t, placed, reports)
		if size := len(must(json.Marshal(note{Layout: placed}))); size > test.limit {
			t.Errorf("%s: %d bytes", name, size)
		}
	}
}

func TestRanksOfOneHostMayUseDifferentNetworks(t *testing.T) {
	reports := invent(12, func(rank int) int { return rank / 6 })
	reports[1].IP, reports[8].IP, reports[9].IP = "2001:db8::1", "10.2.0.1", "10.2.0.1"
	placed := must(newLayout(reports))
	checkLayout(t, placed, reports)
	if _, _, err := placed.expand(11); err == nil {
		t.Error("it fits a smaller job")
	}
}

// Rank 0 is real, and each other host is a leader that invents its ranks.
func TestRankZeroServesManyHosts(t *testing.T) {
	const each = 64
	hosts := jobtest.Rounds(50, 1000)
	size := 1 + hosts*each
	reports := invent(size, func(rank int) int { return min(rank, 1+(rank-1)/each*each) })
	h := newHandJob(t, size)
	root := h.start(0, "")
	h.dial()
	var leaders sync.WaitGroup
	withRoot, withChildren := make([]traffic, hosts), make([]traffic, hosts)
	for host := range hosts {
		leaders.Go(func() {
			j := standIn(t, h.rankEnv(1+host*each, ""))
			defer j.disperse()
			must(j.enterRendezvous([]string{h.address}))
			j.toWorld.conn = countingConn{j.toWorld.conn, &withRoot[host]}
			j.dial = func(ctx context.Context, address string, timeout time.Duration) (net.Conn, error) {
				return countingConn{must(link.Dial(ctx, address, timeout)), &withChildren[host]}, nil
			}
			ip, port, err := j.listen("127.0.0.1")
			must(0, err)
			defer j.job.Listener.Close()
			reports[j.rank].Port = port
			for rank := j.rank; rank < j.rank+each; rank++ {
				reports[rank].IP = ip
				j.tellRendezvous(*reports[rank], j.deadline)
			}
			if placed := must(j.fetchLayout()); len(placed.Runs) != 1+hosts {
				t.Errorf("rank %d got a layout of %d hosts", j.rank, len(placed.Runs))
			}
		})
	}
	leaders.Wait()
	job := joined(t, root)[0]
	if last := reports[size-1]; job.Host[size-1] != last.Leader || job.Address[size-1] != net.JoinHostPort(last.IP, strconv.Itoa(last.Port)) {
		t.Errorf("the last rank is on host %d at %s", job.Host[size-1], job.Address[size-1])
	}
	// Sixteen layouts of 4 bytes a rank, each with a handshake; and from rank 0, a little for each host.
	layout, fromRoot := int64(4*size), int64(0)
	for host := range hosts {
		fromRoot += withRoot[host].read.Load()
		if sent, received := withRoot[host].written.Load(), withRoot[host].read.Load(); sent > 128*each || received > layout+2048 {
			t.Errorf("host %d sent rank 0 %d bytes and received %d", host, sent, received)
		}
		if sent := withChildren[host].written.Load(); sent > 16*(layout+4096) {
			t.Errorf("host %d sent other hosts %d bytes", host, sent)
		}
	}
	if t.Log("rank 0 sent", fromRoot); fromRoot > 16*layout+200*int64(hosts) {
		t.Error("that is too much")
	}
}

type traffic struct{ read, written atomic.Int64 }

type countingConn struct {
	net.Conn
	*traffic
}

func (c countingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.read.Add(int64(n))
	return n, err
}

func (c countingConn) Write(p []byte) (int, error) {
	c.written.Add(int64(len(p)))
	return c.Conn.Write(p)
}

// follower joins a host's meeting as far as the welcome, once another rank leads it.
func follower(t *testing.T, env string) *line {
	j := standIn(t, env)
	for {
		if conn, err := dialLocal(j.hostName()); err == nil {
			l := j.newLine(must(j.introduce(t.Context(), conn, j.hostSecret(), anyChair)), unknownRank)
			must(j.greet(l))
			return l
		}
		time.Sleep(time.Millisecond)
	}
}

func TestAFollowerThatLeavesIsBlamedOnEveryHost(t *testing.T) {
	h := newHandJob(t, 4)
	ranks := []*pending{h.start(0, ""), h.start(1, "SHMCOMM_HOST=b")}
	follower(t, h.rankEnv(2, "SHMCOMM_HOST=b")).conn.Close()
	for _, r := range ranks {
		if blamed, ok := errors.AsType[*PeerError](r.failure(t)); !ok || blamed.Rank != 2 {
			t.Errorf("got %v", r.err)
		}
	}
}

func TestFollowersOnOtherHostsAreNamedWhenMissingOrDoubled(t *testing.T) {
	const b, c = "SHMCOMM_HOST=b", "SHMCOMM_HOST=c"
	h := newHandJob(t, 6)
	wantMissing(t, h, h.rankEnv(4, b), "still missing: ranks 3,5", h.rankEnv(1, b), h.rankEnv(2, b))

	h = newHandJob(t, 5)
	ranks := []*pending{h.start(0, ""), h.start(1, b), h.start(2, c)}
	for _, l := range []*line{follower(t, h.rankEnv(3, b)), follower(t, h.rankEnv(3, c))} {
		defer l.conn.Close()
		l.send(note{Ready: &ready{Rank: 3, Patience: time.Hour}})
	}
	for _, r := range ranks {
		wantText(t, r.failure(t), "two processes claim to be rank 3")
	}
}
