package boot

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/testing/relay"
)

// In the smallest job whose tree has two levels, the first leader passes the layout to the last.
const treeSize, treeParent, treeChild = fanOut + 2, 1, fanOut + 1

type dialer = func(context.Context, string, time.Duration) (net.Conn, error)

// startTree starts such a job, in which the parent calls the child with dial.
func startTree(h *handJob, dial dialer) (ranks []*pending) {
	for rank := range treeSize {
		p := must(readPlan(variables(h.rankEnv(rank, fmt.Sprint("SHMCOMM_HOST=", rank))), inheritance{}))
		p.dial = func(ctx context.Context, address string, timeout time.Duration) (net.Conn, error) {
			if address == h.address {
				return link.Dial(ctx, address, timeout)
			}
			return dial(ctx, address, timeout)
		}
		ranks = append(ranks, startPlan(h.t.Context(), h.t, p))
	}
	return ranks
}

func TestEncryptionHidesTheLayoutInTheTree(t *testing.T) {
	for _, setting := range []string{"", inClear} {
		h, r := newHandJob(t, treeSize), relay.New(t, nil)
		h.env += setting
		jobs := joined(t, startTree(h, r.Dial)...)
		if connections, _ := r.Counts(); connections != 1 || r.Saw("Layout") != (setting == inClear) {
			t.Errorf("with %q, %d connections, and the layout showed: %v", setting, connections, r.Saw("Layout"))
		}
		// The child's listener is its own again.
		defer must(net.Dial("tcp", jobs[0].Address[treeChild])).Close()
		must(jobs[treeChild].Listener.Accept()).Close()
	}
}

func TestAFirewallInTheTreeIsNamedOnEveryRank(t *testing.T) {
	ranks := startTree(newHandJob(t, treeSize), func(context.Context, string, time.Duration) (net.Conn, error) {
		return nil, syscall.ECONNREFUSED
	})
	for rank, r := range ranks {
		wantText(t, r.failure(t), fmt.Sprintf("cannot pass the job's layout to rank %d at ", treeChild))
		wantText(t, r.err, "firewall")
		if blamed, follows := errors.AsType[*PeerError](r.err); follows == (rank == treeParent) || follows && blamed.Rank != treeParent {
			t.Errorf("rank %d got %v", rank, r.err)
		}
	}
}

// leadByHand takes a rank as far as its branch of the tree.
func leadByHand(t *testing.T, h *handJob, rank int) *joiner {
	j := standIn(t, h.rankEnv(rank, ""))
	must(j.enterRendezvous([]string{h.address}))
	ip, port, err := j.listen("127.0.0.1")
	must(0, err)
	t.Cleanup(func() { _, _ = j.job.Listener.Close(), j.toWorld.conn.Close() })
	j.tellRendezvous(ready{Rank: rank, Leader: rank, IP: ip, Port: port}, j.deadline)
	must(receive(j.toWorld, func(n note) *branch { return n.Branch }))
	return j
}

func (h *handJob) startAllBut(absent int) (ranks []*pending) {
	for rank := range treeSize {
		if rank != absent {
			ranks = append(ranks, h.start(rank, fmt.Sprint("SHMCOMM_HOST=", rank)))
		}
	}
	return ranks
}

func TestALeaderThatDiesInTheTreeIsBlamedOnEveryRank(t *testing.T) {
	for _, victim := range []int{treeParent, treeChild} {
		h := newHandJob(t, treeSize)
		ranks := h.startAllBut(victim)
		leadByHand(t, h, victim).toWorld.conn.Close()
		for _, r := range ranks {
			if blamed, ok := errors.AsType[*PeerError](r.failure(t)); !ok || blamed.Rank != victim {
				t.Errorf("rank %d died, and another got %v", victim, r.err)
			}
		}
	}
}

func TestALeaderThatStopsInTheTreeIsNamedAtTheDeadline(t *testing.T) { stopInTheTree(t, 0) }

func TestAStoppedLeaderIsNamedAndNotItsSibling(t *testing.T) { stopInTheTree(t, 1) }

// stopInTheTree stops a leader that has that many sound siblings before it, and wants it named.
func stopInTheTree(t *testing.T, siblings int) {
	h, stopped := newHandJob(t, treeSize+siblings), treeChild+siblings
	root := standIn(t, h.rankEnv(0, ""))
	defer root.disperse()
	must(root.locateRendezvous())
	must(0, root.world.record(&ready{Patience: time.Hour}))
	failed := make(chan error)
	go func() {
		_, err := root.announceLayout()
		failed <- err
	}()
	for rank := 1; rank < stopped; rank++ {
		h.start(rank, fmt.Sprint("SHMCOMM_HOST=", rank))
	}
	leadByHand(t, h, stopped)
	for due := false; !due; time.Sleep(time.Millisecond) {
		root.world.update(func() {
			if due = len(root.world.receipts) == fanOut+siblings; due {
				root.world.waitAtMostLocked(0)
			}
		})
	}
	wantText(t, await(t, failed), fmt.Sprintf("has not passed from rank %d to rank %d", treeParent, stopped))
}
