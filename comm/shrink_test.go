package comm_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/member"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
	"github.com/shmcomm/shmcomm/rma"
)

var shrinkLayouts = []string{"AAAA", "ABAB", "ABCD"}

// survive runs f on every rank, and wants no error but of the ranks that are killed.
func survive(t *testing.T, layout string, f func(ctx context.Context, world *comm.Comm) error) {
	t.Helper()
	errs := commtest.Try(t, layout, func(ctx context.Context, world *comm.Comm) error {
		ctx, cancel := context.WithTimeout(ctx, hangLimit)
		defer cancel()
		return f(ctx, world)
	})
	for rank, err := range errs {
		if err != nil && !strings.Contains(err.Error(), "killed") {
			t.Errorf("%s: rank %d: %v", layout, rank, err)
		}
	}
}

// membersOf lists c's ranks as the world knows them, without a call that could fail.
func membersOf(c *comm.Comm) (ranks []int) {
	for rank := range c.Size() {
		ranks = append(ranks, (*collective.Comm)(c).Group().WorldRank(rank))
	}
	return ranks
}

// shrinkTo shrinks c, and checks that the result works and has those ranks of the world.
func shrinkTo(ctx context.Context, c *comm.Comm, want ...int) (*comm.Comm, error) {
	shrunk, err := c.Shrink(ctx)
	if err != nil {
		return nil, err
	}
	got := make([]int, shrunk.Size())
	if err = coll.Allgather(ctx, shrunk, got, membersOf(c)[c.Rank():][:1]); err == nil && !slices.Equal(got, want) {
		err = fmt.Errorf("the survivors are %v, want %v", got, want)
	}
	return shrunk, err
}

// wantKind is an error unless err is of that kind.
func wantKind(what string, err, kind error) error {
	if !errors.Is(err, kind) {
		return fmt.Errorf("%s gave %v, want %v", what, err, kind)
	}
	return nil
}

// A gate lets goroutine ranks meet outside the library, where Shrink fails no call.
type gate struct{ sync.WaitGroup }

func newGate(ranks int) *gate {
	g := new(gate)
	g.Add(ranks)
	return g
}

func (g *gate) pass() {
	g.Done()
	g.Wait()
}

// awaitRevoked returns once another rank has called Shrink on c.
func awaitRevoked(ctx context.Context, c *comm.Comm) error {
	_, err := comm.Probe(ctx, c, c.Rank(), 0)
	return wantKind("a probe that waits", err, comm.ErrPeerGone)
}

func TestShrinkKeepsTheLivingInOrder(t *testing.T) {
	for _, layout := range shrinkLayouts {
		for _, living := range [][]int{{0, 1, 2, 3}, {1, 2, 3}, {0, 2}, {3}} {
			survive(t, layout, func(ctx context.Context, world *comm.Comm) error {
				if !slices.Contains(living, world.Rank()) {
					commtest.Kill(world)
				}
				_, err := shrinkTo(ctx, world, living...)
				return err
			})
		}
	}
	survive(t, "A", func(ctx context.Context, world *comm.Comm) error {
		_, err := shrinkTo(ctx, world, 0)
		return err
	})
}

func TestShrinkLeavesOutRanksThatHaveLeftOrClosed(t *testing.T) {
	for _, layout := range shrinkLayouts {
		made, done := newGate(4), newGate(3)
		survive(t, layout, func(ctx context.Context, world *comm.Comm) error {
			c, err := world.Dup(ctx)
			if made.pass(); err != nil || world.Rank() == 2 {
				return err
			}
			defer done.pass()
			if world.Rank() == 0 {
				return c.Close()
			}
			_, err = shrinkTo(ctx, c, 1, 3)
			return err
		})
	}
}

// Each rank has a host to itself, so few have ever had a link to the one that dies.
func TestShrinkOfManyHostsNoticesADeath(t *testing.T) {
	const layout, dead = "ABCDEFGHIJKLMNOP", 7
	var living []int
	for rank := range len(layout) {
		if rank != dead {
			living = append(living, rank)
		}
	}
	survive(t, layout, func(ctx context.Context, world *comm.Comm) error {
		if world.Rank() == dead {
			commtest.Kill(world)
		}
		_, err := shrinkTo(ctx, world, living...)
		return err
	})
}

func TestShrinkFailsCallsOnAllThatWasMadeFromTheCommunicator(t *testing.T) {
	for _, layout := range shrinkLayouts {
		made := newGate(4)
		survive(t, layout, func(ctx context.Context, world *comm.Comm) error {
			c := must(world.Dup(ctx))
			between := must(c.Dup(ctx))
			pair := must(between.Split(ctx, world.Rank()/2, 0))
			spare := must(c.Dup(ctx)) // on c, an Ibarrier would disagree with the Barrier
			window := must(rma.New[int64](ctx, c, 1))
			ok(between.Close())
			made.pass()

			// Only rank 0 knows of any trouble. The others wait for ranks that never come.
			var err error
			switch world.Rank() {
			case 1:
				err = wantKind("Barrier", coll.Barrier(ctx, c), comm.ErrPeerGone)
			case 2:
				coll.Ibarrier(spare) // nothing waits for it, and yet the job ends well
				err = wantKind("Ibarrier", comm.WaitAll(ctx, coll.Ibarrier(pair)), comm.ErrPeerGone)
			case 3:
				err = wantKind("Sync", window.Sync(ctx), comm.ErrPeerGone)
			}
			shrunk, shrinkErr := shrinkTo(ctx, c, 0, 1, 2, 3)
			return errors.Join(err, shrinkErr,
				wantKind("Send", comm.Send(ctx, c, []int{1}, 0, 0), comm.ErrPeerGone),
				wantKind("a later Barrier", coll.Barrier(ctx, pair), comm.ErrPeerGone),
				wantKind("Put", window.Put(ctx, []int64{1}, world.Rank(), 0), comm.ErrPeerGone),
				c.Close(), coll.Barrier(ctx, shrunk), coll.Barrier(ctx, world))
		})
	}
}

func TestShrinkReachesARankThatHasClosedOnlyTheParent(t *testing.T) {
	for _, layout := range []string{"AA", "AB"} {
		made := newGate(2)
		survive(t, layout, func(ctx context.Context, world *comm.Comm) error {
			c := must(world.Dup(ctx))
			child := must(c.Dup(ctx))
			if world.Rank() == 1 {
				ok(c.Close())
				made.pass()
				return errors.Join(awaitRevoked(ctx, child), coll.Barrier(ctx, world))
			}
			made.pass()
			_, err := shrinkTo(ctx, c, 0)
			return errors.Join(err, coll.Barrier(ctx, world))
		})
	}
}

func TestShrinkMendsACommunicatorThatAMistakeHasBroken(t *testing.T) {
	for _, layout := range shrinkLayouts {
		broken := newGate(4)
		survive(t, layout, func(ctx context.Context, world *comm.Comm) error {
			buf := make([]int, 1+world.Rank())
			err := wantKind("Allreduce", coll.Allreduce(ctx, world, buf, buf, coll.Sum), comm.ErrMismatch)
			broken.pass()
			_, shrinkErr := shrinkTo(ctx, world, 0, 1, 2, 3)
			return errors.Join(err, shrinkErr, wantKind("Barrier", coll.Barrier(ctx, world), comm.ErrPeerGone))
		})
	}
}

func TestAShrunkCommunicatorHasABoardAndLevels(t *testing.T) {
	kind := &collective.Kind{Name: "test"}
	survive(t, "ABABA", func(ctx context.Context, world *comm.Comm) error {
		if world.Rank() == 0 {
			commtest.Kill(world)
		}
		c := (*collective.Comm)(must(shrinkTo(ctx, world, 1, 2, 3, 4)))
		return c.Run(ctx, &collective.Call{Kind: kind}, func(x *collective.Context) error {
			if host := x.Level(0, 0); host.Board == nil || host.Size != 2 || c.Topology().Hosts != 2 {
				t.Errorf("there are %d hosts, and this one has %d ranks and the board %p", c.Topology().Hosts, host.Size, host.Board)
			}
			return nil
		})
	})
}

func TestShrinksGoOnForEver(t *testing.T) {
	for _, layout := range []string{"AAA", "AAB"} {
		survive(t, layout, func(ctx context.Context, world *comm.Comm) error {
			c := world
			for i := range 20 {
				old := c
				if i%2 == 0 { // a result is no child, so this does not break it
					ok(must(world.Shrink(ctx)).Close())
				}
				if c = must(old.Shrink(ctx)); old != world {
					ok(old.Close())
				}
			}
			g := (*collective.Comm)(c).Messages()
			g.Engine.Lock()
			open := g.Engine.GroupCountLocked()
			g.Engine.Unlock()
			if open != 2 || c.Size() != 3 || len(g.Name()) > 200 {
				t.Errorf("%d communicators are open, and the last has %d ranks and is called %s", open, c.Size(), g.Name())
			}
			return coll.Barrier(ctx, c)
		})
	}
}

// Survivors leave as soon as they have a result, so others must often decide without them.
func TestShrinkGivesAllTheSameMembersWhoeverDiesMeanwhile(t *testing.T) {
	layouts := []string{"AAAAA", "AAAAAAAAAAAA", "ABABC", "AAAAAABBBBBB"}
	for seed := range uint64(jobtest.Rounds(8, 400)) {
		random, layout := rand.New(rand.NewPCG(seed, 0)), layouts[seed%4]
		yields := map[int]int{0: random.IntN(200)} // before each victim dies
		for range len(layout)/2 - 1 {
			yields[random.IntN(len(layout))] = random.IntN(200)
		}
		results, ready := make([][]int, len(layout)), newGate(len(layout))
		survive(t, layout, func(ctx context.Context, world *comm.Comm) error {
			ready.pass()
			n, victim := yields[world.Rank()]
			var killer sync.WaitGroup
			defer killer.Wait()
			if victim {
				killer.Go(func() {
					for range n {
						runtime.Gosched()
					}
					member.Of((*collective.Comm)(world).Messages()).Kill()
				})
			}
			shrunk, err := world.Shrink(ctx)
			if err == nil {
				results[world.Rank()] = membersOf(shrunk)
			} else if !victim {
				return err
			}
			return nil
		})
		first := results[slices.IndexFunc(results, func(r []int) bool { return r != nil })]
		for rank, result := range results {
			if result != nil && (!slices.Equal(result, first) || !slices.Contains(result, rank)) {
				t.Fatalf("seed %d: the ranks have %v", seed, results)
			}
		}
	}
}

func TestShrinkThatIsCancelledFailsOnAllAndCanBeRepeated(t *testing.T) {
	for _, layout := range shrinkLayouts {
		for _, quitter := range []int{0, 3} {
			gaveUp, failed := newGate(4), newGate(4)
			survive(t, layout, func(ctx context.Context, world *comm.Comm) (err error) {
				if world.Rank() == quitter {
					ended, cancel := context.WithCancel(ctx)
					cancel()
					_, err = world.Shrink(ended)
					err = wantKind("Shrink", err, context.Canceled)
				}
				if gaveUp.pass(); world.Rank() != quitter {
					_, err = world.Shrink(ctx)
					err = wantKind("Shrink", err, comm.ErrAborted)
				}
				failed.pass()
				_, again := shrinkTo(ctx, world, 0, 1, 2, 3)
				return errors.Join(err, again)
			})
		}
	}
}

func TestShrinkThatIsCalledAgainInTimeSucceeds(t *testing.T) {
	again := make(chan struct{})
	survive(t, "AB", func(ctx context.Context, world *comm.Comm) error {
		var first error
		if world.Rank() == 0 {
			ended, cancel := context.WithCancel(ctx)
			cancel()
			_, first = world.Shrink(ended)
			first = wantKind("Shrink", first, context.Canceled)
			ctx = &noticingContext{ctx, sync.OnceFunc(func() { close(again) })}
		} else {
			<-again
		}
		_, err := shrinkTo(ctx, world, 0, 1)
		return errors.Join(first, err)
	})
}

// A noticingContext shows that a call has begun to wait.
type noticingContext struct {
	context.Context
	asked func()
}

func (c *noticingContext) Err() error {
	c.asked()
	return c.Context.Err()
}

func TestShrinkEndsWithItsCommunicatorOrTheJob(t *testing.T) {
	for kind, end := range map[error]func(*comm.Comm){
		comm.ErrClosed:  func(c *comm.Comm) { ok(c.Close()) },
		comm.ErrAborted: func(c *comm.Comm) { c.Abort(errors.New("enough")) },
	} {
		made, over := newGate(2), newGate(2)
		commtest.Try(t, "AA", func(ctx context.Context, world *comm.Comm) error {
			ctx = context.WithoutCancel(ctx)
			c := must(world.Dup(ctx))
			made.pass()
			defer over.pass()
			if world.Rank() == 1 {
				return nil
			}
			result := make(chan error)
			go func() {
				_, err := c.Shrink(ctx)
				result <- err
			}()
			revoked := awaitRevoked(ctx, c)
			_, second := c.Shrink(ctx)
			end(c)
			_, later := c.Shrink(ctx)
			_, ofNil := (*comm.Comm)(nil).Shrink(ctx)
			if err := errors.Join(revoked, wantKind("a second Shrink", second, comm.ErrInvalid), wantKind("Shrink", <-result, kind),
				wantKind("a later Shrink", later, kind), wantKind("Shrink of nil", ofNil, comm.ErrInvalid)); err != nil {
				t.Error(err)
			}
			return nil
		})
	}
}

func TestShrinkCountsAsReportingADeath(t *testing.T) {
	for _, layout := range []string{"AA", "AB"} {
		sent := newGate(2)
		survive(t, layout, func(ctx context.Context, world *comm.Comm) error {
			if world.Rank() == 1 {
				sent.pass()
				commtest.Kill(world)
			}
			ok(comm.Send(ctx, world, []int{1}, 1, 0))
			comm.Irecv(world, []int{1}, 1, 0)
			sent.pass()
			_, err := shrinkTo(ctx, world, 0)
			return errors.Join(err, world.Close())
		})
	}
}

func TestShrinkFailsOnAllIfOneRankHasTooManyCommunicators(t *testing.T) {
	jobtest.SkipUnlessThorough(t)
	full := newGate(2)
	survive(t, "AB", func(ctx context.Context, world *comm.Comm) error {
		own, want := must(world.Split(ctx, world.Rank(), 0)), comm.ErrAborted
		for i := 2; world.Rank() == 1 && i < member.MaxGroups; i++ {
			_, want = must(own.Dup(ctx)), comm.ErrInvalid
		}
		full.pass()
		_, err := world.Shrink(ctx)
		if err == nil || !strings.Contains(err.Error(), "rank 1 has 16384 communicators open") {
			return fmt.Errorf("Shrink gave %v", err)
		}
		return wantKind("Shrink", err, want)
	})
}

func TestNeitherShrinksNorDupsKeepClosedCommunicators(t *testing.T) {
	survive(t, "A", func(ctx context.Context, world *comm.Comm) error {
		for _, next := range []func(*comm.Comm, context.Context) (*comm.Comm, error){(*comm.Comm).Shrink, (*comm.Comm).Dup} {
			c := must(world.Shrink(ctx))
			first := weak.Make(member.Of((*collective.Comm)(c).Messages()))
			for range 100 { // the engine remembers the last few
				old := c
				c = must(next(old, ctx))
				ok(old.Close())
			}
			if runtime.GC(); first.Value() != nil {
				t.Errorf("%s keeps the first of its line", (*collective.Comm)(c).Group().Name())
			}
			ok(c.Close())
		}
		return nil
	})
}

// A callLog is the names of the calls that a trace would show.
type callLog struct {
	sync.Mutex
	names []string
}

func (l *callLog) Waited(int, time.Duration) {}

func (l *callLog) Call(_ time.Time, name, group string, _, _, _ int, _ string) {
	l.Lock()
	defer l.Unlock()
	l.names = append(l.names, name+" on "+group)
}

func TestShrinkIsOneCallInATrace(t *testing.T) {
	var log callLog
	goroutines(engine.DefaultSizes, func(config *collective.Config) { config.Recorder = &log })(t, twoHosts, func(r *rank) {
		must(r.world.Shrink(r.ctx))
	})
	if want := slices.Repeat([]string{"Shrink on world"}, 3); !slices.Equal(log.names, want) {
		t.Errorf("the trace has %q, want %q", log.names, want)
	}
}
