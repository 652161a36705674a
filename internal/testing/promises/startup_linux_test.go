package promises

import (
	"context"
	"os"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/job/boot"
)

func TestWildcardHearsOfADeathJustAfterInit(t *testing.T) {
	t.Parallel()
	processes{layout: "ABC", byHand: true}.run(t, func(r *rank) {
		if r.id == 1 {
			die()
		}
		_, err := comm.Recv[byte](r.ctx, r.world, nil, comm.AnySource, 0)
		fails(err, comm.ErrPeerGone, "rank 1 ", "died")
		r.meet("heard", 0, 2)
		r.leaveAfterADeath()
	})
}

// withSilentWitness runs f as rank 0, before Init. Rank 1 joins the job,
// announces that it has been called, and then does as little as a stopped rank.
func withSilentWitness(t *testing.T, linkTimeout string, f func(*rank)) {
	t.Parallel()
	if !isChild {
		processes{layout: "AB", byHand: true, env: []string{job.EnvLinkTimeout + "=" + linkTimeout}}.run(t, nil)
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	defer cancel()
	r := &rank{ctx: ctx, dir: os.Getenv(envDir)}
	if os.Getenv(job.EnvRank) == "0" {
		f(r)
		r.await("called", 1) // Init may have given up before its call went out
		r.announce("done")
	} else {
		r.id = 1
		joined := must(boot.Join(ctx, func(ranks int) int { return collective.SegmentSize(ranks, engine.DefaultSizes) }))
		conn := must(joined.Listener.Accept())
		r.announce("called")
		r.await("done", 0)
		ok(conn.Close())
	}
	os.Exit(0)
}

func TestInitHonoursItsContextWhileItsWitnessIsSilent(t *testing.T) {
	withSilentWitness(t, "1h", func(r *rank) {
		ctx, cancel := context.WithCancel(r.ctx)
		go func() {
			r.await("called", 1)
			cancel()
		}()
		_, err := comm.Init(ctx)
		fails(err, context.Canceled, "link to another host")
	})
}

func TestASilentWitnessHoldsInitOnlyForTheLinkTimeout(t *testing.T) {
	withSilentWitness(t, "1s", func(r *rank) {
		_, _, err := comm.TryProbe(must(comm.Init(r.ctx)), 1, 0)
		ok(err) // it is not taken for dead
	})
}
