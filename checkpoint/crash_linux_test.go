package checkpoint_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/checkpoint"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func TestMain(m *testing.M) {
	jobtest.Main(m, map[string]func(){
		"killed":   func() { comm.Main(saveUntilKilled) },
		"dying":    func() { comm.Main(dieWhileSaving) },
		"unshared": func() { comm.Main(useUnsharedFolders) },
		"full":     func() { comm.Main(saveToAFullDisk) },
	})
}

const killedSide = 80 // enough for both ranks to write

// saveUntilKilled does nothing but save. One rank times a save, and is killed a random part of that later.
func saveUntilKilled(ctx context.Context, c *comm.Comm) error {
	dir, r := os.Args[1], rand.New(rand.NewPCG(uint64(must(strconv.Atoi(os.Args[2]))), 0))
	s, victim := newState(ctx, c, killedSide, 0), r.IntN(c.Size())
	check(checkpoint.Load(ctx, c, dir, s.items()...))
	for first := true; ; first = false {
		s.set(s.progress.Step + 1)
		start := time.Now()
		if err := checkpoint.Save(ctx, c, dir, s.items()...); errors.Is(err, comm.ErrPeerGone) {
			time.Sleep(time.Hour) // until shmrun ends it; a failure would give the exit code if the death were reported late
		} else if err != nil {
			return err
		}
		if c.Rank() == victim {
			fmt.Println(s.progress.Step)
			if first {
				time.AfterFunc(time.Duration(r.Float64()*float64(time.Since(start))), func() { check(syscall.Kill(os.Getpid(), syscall.SIGKILL)) })
			}
		}
	}
}

func TestAKillLeavesTheOldCheckpointOrTheNew(t *testing.T) {
	dir, littered := saved(t, "A", killedSide, 0), 0
	kills := jobtest.Rounds(6, 200)
	for seed := range kills {
		result := jobtest.Run(t, "-n", "2", jobtest.Self(), "killed", dir, fmt.Sprint(seed))
		result.Ended(t, 128+int(syscall.SIGKILL))
		steps := strings.Fields(result.Stdout)
		returned := must(strconv.Atoi(steps[len(steps)-1]))
		commtest.Run(t, 1+seed%3, func(ctx context.Context, c *comm.Comm) error {
			s := newState(ctx, c, killedSide, -1)
			check(checkpoint.Load(ctx, c, dir, s.items()...))
			if step := s.progress.Step; step != returned && step != returned+1 {
				return fmt.Errorf("seed %d: step %d is loaded, after the save of %d returned", seed, step, returned)
			}
			return s.is(s.progress.Step)
		})
		if n := len(files(dir, "*")); n > 7 { // with the lock
			t.Fatalf("seed %d: more than two checkpoints' files: %v", seed, files(dir, "*"))
		} else if n > 3 {
			littered++
		}
	}
	t.Logf("%d of %d kills left a save's files behind", littered, kills)
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error { return checkpoint.Save(ctx, c, dir) })
	if left := files(dir, "*"); len(left) != 1 {
		t.Errorf("a save of nothing left %v", left)
	}
}

const fullSide = 200

func saveToAFullDisk(ctx context.Context, c *comm.Comm) error {
	s := newState(ctx, c, fullSide, 2)
	if c.Rank() == 1 {
		check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 300_000, Max: 300_000}))
	}
	err := checkpoint.Save(ctx, c, os.Args[1], s.items()...)
	fmt.Println(errors.Is(err, syscall.EFBIG), err)
	return cmp.Or(checkpoint.Load(ctx, c, os.Args[1], s.items()...), s.is(1))
}

func TestAWriteErrorOnOneRankKeepsTheLastCheckpoint(t *testing.T) {
	dir := saved(t, "A", fullSide, 1)
	out := jobtest.Run(t, "-n", "3", jobtest.Self(), "full", dir).Succeeded(t)
	if line, _, _ := strings.Cut(out, "\n"); out != strings.Repeat(line+"\n", 3) || !strings.HasPrefix(line, `true checkpoint.Save: rank 1: cannot write item "flow"`) {
		t.Errorf("the ranks said:\n%s", out)
	}
	if left := files(dir, "*"); len(left) != 3 {
		t.Errorf("the folder has %v", left)
	}
}
