package spmd_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/spmd"
)

func TestAnyAndAll(t *testing.T) {
	commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
		for trueOn := range 4 {
			some, err1 := spmd.Any(ctx, c, c.Rank() < trueOn)
			all, err2 := spmd.All(ctx, c, c.Rank() < trueOn)
			if err := errors.Join(err1, err2); err != nil || some != (trueOn > 0) || all != (trueOn == 3) {
				t.Errorf("true on %d ranks: Any %v, All %v, %v", trueOn, some, all, err)
			}
		}
		return nil
	})
}

func checkSame[T any](t *testing.T, want bool, byRank ...T) {
	t.Helper()
	commtest.Run(t, len(byRank), func(ctx context.Context, c *comm.Comm) error {
		got, err := spmd.Same(ctx, c, byRank[c.Rank()])
		if got != want {
			t.Errorf("Same over %v is %v on rank %d", byRank, got, c.Rank())
		}
		return err
	})
}

func TestSameIsExact(t *testing.T) {
	checkSame(t, false, 1, 2, 3)
	checkSame(t, true, 0.1, 0.1, 0.1)
	checkSame(t, false, 0.1, 0.1, math.Nextafter(0.1, 1))
	checkSame(t, true, math.NaN(), math.NaN())
	checkSame(t, false, 0, math.Copysign(0, -1))
	checkSame(t, false, []int{1}, []int{1, 0})
	checkSame(t, true, "alone")
	m := map[string]any{"a": 1, "b": []string{"x"}, "c": 2.5, "d": nil}
	checkSame(t, true, m, m, m, m)
	checkSame(t, false, m, map[string]any{"a": 1})
}

func TestSameFailsEverywhereIfOneValueCannotTravel(t *testing.T) {
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		_, err := spmd.Same(ctx, c, []any{1, func() {}}[c.Rank()])
		if failure, ok := errors.AsType[*spmd.Failure](err); !ok || failure.Ranks[0] != 1 {
			t.Errorf("got %v", err)
		}
		return nil
	})
}

func TestAgreeNamesWhoFailed(t *testing.T) {
	commtest.Run(t, 4, func(ctx context.Context, c *comm.Comm) error {
		err := spmd.Agree(ctx, c, []error{nil, io.EOF, nil, io.ErrShortWrite}[c.Rank()])
		failure, ok := errors.AsType[*spmd.Failure](err)
		if !ok || !slices.Equal(failure.Ranks, []int{1, 3}) || !strings.HasSuffix(err.Error(), "rank 1: EOF") {
			t.Errorf("rank %d got %v", c.Rank(), err)
		}
		if !errors.Is(err, io.EOF) {
			t.Errorf("rank %d cannot tell that %v is io.EOF", c.Rank(), err)
		}
		return spmd.Agree(ctx, c, nil)
	})
}

func TestTimes(t *testing.T) {
	commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
		const long = math.MaxInt64 - 10
		got, err := spmd.Times(ctx, c, long+[]time.Duration{8, 0, 1}[c.Rank()])
		if want := (spmd.Timing{Min: long, Mean: long + 3, Max: long + 8}); got != want {
			t.Errorf("got %#v, want %#v", got, want)
		}
		return err
	})
}

func TestPrintingIsOrderedLabelledAndFlushed(t *testing.T) {
	var out strings.Builder
	buffered := bufio.NewWriter(&out)
	commtest.RunHosts(t, "ABAB", func(ctx context.Context, c *comm.Comm) error {
		plain, labelled := spmd.Printer{Out: buffered}, spmd.Printer{Out: buffered, Label: true}
		return errors.Join(
			plain.Printf(ctx, c, "%d", c.Rank()),
			labelled.PrintfFrom(ctx, c, 2, "only %d\n", c.Rank()),
			labelled.Printf(ctx, c, "%s", []string{"a\n\nb", "", "100%", "d\n"}[c.Rank()]))
	})
	want := "0\n1\n2\n3\nrank 2: only 2\nrank 0: a\nrank 0: \nrank 0: b\nrank 2: 100%\nrank 3: d\n"
	if out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestPrintingFailsOnEveryRank(t *testing.T) {
	_, closed := io.Pipe()
	closed.Close()
	commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
		if err := (spmd.Printer{Out: closed}).Printf(ctx, c, "lost"); !strings.Contains(fmt.Sprint(err), "closed pipe") {
			t.Errorf("rank %d got %v", c.Rank(), err)
		}
		if err := spmd.PrintfFrom(ctx, c, 3, "nobody"); !strings.Contains(fmt.Sprint(err), "no rank 3") {
			t.Errorf("rank %d got %v", c.Rank(), err)
		}
		return nil
	})
}
