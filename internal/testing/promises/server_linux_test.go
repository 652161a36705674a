package promises

import (
	"context"
	"runtime"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
	"github.com/shmcomm/shmcomm/join"
)

func TestServerKeepsNothingOfClientsThatHaveGone(t *testing.T) {
	processes{layout: "AB A", byHand: true}.logGrowth(t, func(r *rank) {
		port, address := r.openPort()
		r.staysFlat(func(visit int) {
			if r.job == 0 {
				r.talkAndPart(r.bridge(port, address))
				return
			}
			commtest.Run(t, 1, func(_ context.Context, world *comm.Comm) error {
				client := &rank{ctx: r.ctx, world: world, job: r.job}
				b := client.bridge(nil, address)
				if visit%2 == 0 {
					client.talkAndPart(b)
				} else {
					client.talk(b) // and it leaves with the bridge open
				}
				return nil
			})
		})
	})
}

func TestJobsThatMeetAgainAndAgainKeepNothing(t *testing.T) {
	jobtest.SkipUnlessThorough(t)
	processes{layout: "AA A", byHand: true}.logGrowth(t, func(r *rank) {
		port, address := r.openPort()
		r.staysFlat(func(int) { r.talkAndPart(r.bridge(port, address)) })
	})
}

func (p processes) logGrowth(t *testing.T, f func(*rank)) {
	busy(t)
	t.Logf("the server's heap grew by %.0f bytes a visit", p.run(t, f)["B/visit"])
}

// staysFlat compares what this process holds after some visits and after ten times as many.
func (r *rank) staysFlat(visit func(n int)) {
	// The slack is for the last few visits' links, which close in the background.
	const heapSlack, countSlack = 512 << 10, 16
	few := jobtest.Rounds(8, 100)
	for n := range few {
		visit(n)
	}
	heap, goroutines, links := liveHeap(), runtime.NumGoroutine(), len(sockets())
	for n := few; n < 10*few; n++ {
		visit(n)
	}
	heap, goroutines, links = liveHeap()-heap, runtime.NumGoroutine()-goroutines, len(sockets())-links
	if r.job == 0 && r.id == 0 {
		report(float64(heap)/float64(9*few), "B/visit")
	}
	check(heap < heapSlack && goroutines < countSlack && links < countSlack,
		"%d more visits left %d bytes, %d goroutines and %d sockets", 9*few, heap, goroutines, links)
}

// talk uses a link to every rank of the other side.
func (r *rank) talk(b *join.Bridge) {
	for _, peer := range b.Remote {
		r.send(b.Comm, small, peer, 1)
	}
	for _, peer := range b.Remote {
		r.recv(b.Comm, small, peer, 1)
	}
}

func (r *rank) talkAndPart(b *join.Bridge) {
	r.talk(b)
	ok(b.Comm.Close())
}
