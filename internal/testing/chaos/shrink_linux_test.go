package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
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
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/job/session"
	"github.com/shmcomm/shmcomm/internal/progress"
)

// A cull is a round in which up to half the ranks die, and the rest shrink and go on.
type cull struct {
	plan
	Deaths map[int]death // by rank
}

// A death comes some time after its rank begins a step, or else its nth Shrink. The job may end first.
type death struct {
	Step, Shrink int
	After        time.Duration
}

const steps = 6

func newCull(seed uint64) cull {
	random := rand.New(rand.NewPCG(seed, 1))
	c := cull{Deaths: map[int]death{}, plan: plan{
		Seed:       seed,
		Layout:     pick(random, "AA", "AAAA", "AAAAAA", "AAAAAAAA", "AB", "ABAB", "AAABBB", "ABCDEF", "AABBCCDD"),
		ByHand:     random.IntN(4) > 0,
		KeepGoing:  true,
		SingleCopy: random.IntN(3) > 0,
		Encrypt:    seed%4 >= 2,
	}}
	if seed%16 == 0 { // enough ranks to share lanes, and for the agreement's tree to have two levels
		c.Layout = pick(random, strings.Repeat("A", 18), strings.Repeat("ABC", 6))
	}
	victims := random.Perm(len(c.Layout))
	if random.IntN(2) == 0 { // the lowest, who lead the agreement
		slices.Sort(victims)
	}
	if !c.ByHand { // shmrun ends the job with rank 0
		victims = slices.DeleteFunc(victims, func(rank int) bool { return rank == 0 })
	}
	victims = victims[:len(c.Layout)/2-random.IntN(len(c.Layout)/2)*random.IntN(2)]
	first := random.IntN(len(victims))
	for i, rank := range victims {
		d := death{Step: random.IntN(steps + 1), After: time.Duration(random.IntN(1<<random.IntN(13))) * time.Microsecond}
		if i != first && random.IntN(4) > 0 {
			d.Step, d.Shrink = nobody, pick(random, 1, 1, 1, 2)
		}
		c.Deaths[rank] = d
	}
	return c
}

func TestSurvivorsShrinkAndFinish(t *testing.T) {
	for i := range *rounds {
		c := newCull(*firstSeed + i)
		t.Run(strconv.FormatUint(c.Seed, 10), c.run)
	}
}

var shrunkLine = regexp.MustCompile(`shrink (\d+) left (\[.*\])\n`)

func (c cull) run(t *testing.T) {
	const killed = 128 + int(syscall.SIGKILL)
	jobs := c.start(t, "shrink", strconv.FormatUint(c.Seed, 10), strconv.FormatBool(c.untimed()))
	defer func() { t.Logf("%+v\n%s", c, outputOf(jobs)) }()
	for i, job := range jobs {
		_, victim := c.Deaths[i]
		switch result := job.Wait(); {
		case result.Code == 0 && result.Stderr == "":
		case c.ByHand && victim && result.Code == -1:
		case !c.ByHand && result.Code == killed && strings.HasSuffix(result.Stderr, "on the way\n"):
		default:
			t.Errorf("process %d ended with code %d", i, result.Code)
		}
	}

	output, answer := outputOf(jobs), 0
	for step := range steps {
		answer += sumOfStep(step)
	}
	for rank := range len(c.Layout) {
		if _, victim := c.Deaths[rank]; !victim && !strings.Contains(output, fmt.Sprintf("rank %d ends with %d\n", rank, answer)) {
			t.Errorf("rank %d did not end with %d", rank, answer)
		}
	}
	members := map[string]string{}
	for _, match := range shrunkLine.FindAllStringSubmatch(output, -1) {
		if other, seen := members[match[1]]; seen && other != match[2] {
			t.Errorf("shrink %s left both %s and %s", match[1], other, match[2])
		}
		members[match[1]] = match[2]
	}
	if strings.Contains(output, violation) {
		t.Error("a rank saw a promise broken")
	}
}

func shrinkRank() {
	seed, err := strconv.ParseUint(os.Args[1], 10, 64)
	expect(err == nil, "%v", err)
	if os.Args[2] == "true" {
		session.Timing = progress.UntimedWaits
	}
	watchForHang()
	c := newCull(seed)
	comm.Main(func(ctx context.Context, world *comm.Comm) error {
		s := survivor{c: world}
		s.death, s.doomed = c.Deaths[world.Rank()]
		s.play(ctx)
		// Without shmrun, Main would fail for a message whose receipt died with a rank after the last barrier.
		err := world.Close()
		op, _ := errors.AsType[*comm.OpError](err)
		expect(err == nil || errors.Is(err, comm.ErrPeerGone) && slices.Contains(worldRanks(s.c), op.Peer), "Close gave %v", err)
		fmt.Printf("rank %d ends with %d\n", world.Rank(), s.Total)
		os.Exit(0)
		return nil
	})
}

// A position is how far a rank has got.
type position struct{ Step, Total int }

// A survivor is one process's part in a cull.
type survivor struct {
	position
	c      *comm.Comm
	death  death
	doomed bool
}

func (s *survivor) dieIf(due bool) {
	if !due || !s.doomed {
		return
	}
	die := func() { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) }
	if s.doomed = false; s.death.After == 0 {
		die()
	}
	time.AfterFunc(s.death.After, die)
}

// play follows the manual's recipe.
func (s *survivor) play(ctx context.Context) {
	for shrinks := 1; ; shrinks++ {
		w := new(workload)
		err := s.attempt(ctx, w)
		if err == nil {
			w.close(ctx)
			return
		}
		expect(errors.Is(err, comm.ErrPeerGone), "a death does not explain: %v", err)
		if shrinks%2 == 0 {
			w.close(ctx)
		}
		s.dieIf(shrinks == s.death.Shrink)
		shrunk, err := s.c.Shrink(ctx)
		expect(err == nil, "%v", err)
		fmt.Printf("shrink %d left %v\n", shrinks, worldRanks(shrunk))
		if w.close(ctx); shrinks > 1 {
			_ = s.c.Close() // only the world's can fail
		}
		s.c = shrunk
	}
}

func (s *survivor) attempt(ctx context.Context, w *workload) error {
	all := make([]position, s.c.Size())
	if err := coll.Allgather(ctx, s.c, all, []position{s.position}); err != nil {
		return err
	}
	s.position = slices.MaxFunc(all, func(a, b position) int { return a.Step - b.Step })
	if err := w.open(ctx, s.c); err != nil {
		return err
	}
	for ; s.Step < steps; s.Step++ {
		s.dieIf(s.Step == s.death.Step)
		sum, err := w.step(ctx, s.Step)
		if err != nil {
			return err
		}
		s.Total += sum
	}
	s.dieIf(s.death.Step == steps)
	return coll.Barrier(ctx, s.c)
}

func worldRanks(c *comm.Comm) (ranks []int) {
	for rank := range c.Size() {
		ranks = append(ranks, (*collective.Comm)(c).Group().WorldRank(rank))
	}
	return ranks
}
