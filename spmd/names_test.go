package spmd_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/hierarchy"
	"github.com/shmcomm/shmcomm/spmd"
)

func errorOf[T any](_ T, err error) error { return err }

func TestAMismatchNamesTheCallThatWasMade(t *testing.T) {
	double := func(_ context.Context, n int) (int, error) { return 2 * n, nil }
	type ctx = context.Context
	for name, call := range map[string]func(ctx, *comm.Comm) error{
		"spmd.Any":        func(ctx ctx, c *comm.Comm) error { return errorOf(spmd.Any(ctx, c, true)) },
		"spmd.All":        func(ctx ctx, c *comm.Comm) error { return errorOf(spmd.All(ctx, c, true)) },
		"spmd.Same":       func(ctx ctx, c *comm.Comm) error { return errorOf(spmd.Same(ctx, c, 1)) },
		"spmd.Agree":      func(ctx ctx, c *comm.Comm) error { return spmd.Agree(ctx, c, nil) },
		"spmd.Printf":     func(ctx ctx, c *comm.Comm) error { return spmd.Printf(ctx, c, "") },
		"spmd.PrintfFrom": func(ctx ctx, c *comm.Comm) error { return spmd.PrintfFrom(ctx, c, 0, "") },
		"spmd.Times":      func(ctx ctx, c *comm.Comm) error { return errorOf(spmd.Times(ctx, c, 0)) },
		"spmd.WriteFile":  func(ctx ctx, c *comm.Comm) error { return spmd.WriteFile(ctx, c, "unwritten", nil) },
		"spmd.Map":        func(ctx ctx, c *comm.Comm) error { return errorOf(spmd.Map(ctx, c, nil, double)) },
		"spmd.Pool.Map":   func(ctx ctx, c *comm.Comm) error { return errorOf(spmd.Pool[int, int]{}.Map(ctx, c, nil, double)) },
		"hierarchy.Split": func(ctx ctx, c *comm.Comm) error { return errorOf(hierarchy.Split(ctx, c)) },
	} {
		for _, layout := range []string{"AA", "AB"} {
			errs := commtest.Try(t, layout, func(ctx ctx, c *comm.Comm) error {
				if c.Rank() == 0 {
					return call(ctx, c)
				}
				return coll.Barrier(ctx, c)
			})
			for rank, err := range errs {
				if !errors.Is(err, comm.ErrMismatch) || !strings.Contains(err.Error(), "rank 0 called "+name+"()\n") {
					t.Errorf("%s on %s: rank %d got %v", name, layout, rank, err)
				}
			}
			if op, ok := errors.AsType[*comm.OpError](errs[0]); !ok || op.Op != name {
				t.Errorf("%s on %s: the caller got %v", name, layout, errs[0])
			}
		}
	}
}

func TestAMismatchWithinOneCallShowsWhatDiffers(t *testing.T) {
	errs := commtest.Try(t, "AA", func(ctx context.Context, c *comm.Comm) error {
		if c.Rank() == 0 {
			return errorOf(spmd.Same(ctx, c, 1))
		}
		return errorOf(spmd.Same(ctx, c, "1"))
	})
	if !errors.Is(errs[1], comm.ErrMismatch) || !strings.Contains(errs[1].Error(), "rank 1 called spmd.Same(), which made BcastValue(spmd.encoded[string]") {
		t.Errorf("got %v", errs[1])
	}
}

func TestCallsThatAreMadeOfTheSameCollectivesStillDiffer(t *testing.T) {
	errs := commtest.Try(t, "AB", func(ctx context.Context, c *comm.Comm) error {
		if c.Rank() == 0 {
			return errorOf(spmd.Any(ctx, c, false))
		}
		return spmd.Agree(ctx, c, nil)
	})
	if !errors.Is(errs[1], comm.ErrMismatch) {
		t.Errorf("got %v", errs[1])
	}
}
