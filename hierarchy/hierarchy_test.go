package hierarchy_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/hierarchy"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
)

// checkLevels splits c, whose ranks are on the hosts that layout names.
func checkLevels(ctx context.Context, c *comm.Comm, layout string) error {
	var neighbors, leaders []int
	for rank := range len(layout) {
		if layout[rank] == layout[c.Rank()] {
			neighbors = append(neighbors, rank)
		}
		if strings.IndexByte(layout, layout[rank]) == rank {
			leaders = append(leaders, rank)
		}
	}
	levels, err := hierarchy.Split(ctx, c)
	if err != nil {
		return err
	}
	if leads := neighbors[0] == c.Rank(); leads != (levels.Between != nil) {
		return fmt.Errorf("Between is %v on a rank for which leading is %v", levels.Between, leads)
	}
	check := func(level *comm.Comm, want []int) error {
		if level == nil {
			return nil
		}
		if got, err := coll.AllgatherValue(ctx, level, c.Rank()); err != nil || !slices.Equal(got, want) {
			return fmt.Errorf("a level holds ranks %v, want %v: %v", got, want, err)
		}
		return conformance.Run(ctx, level, conformance.Sample(conformance.Suite(level.Size()), 40, 0)...)
	}
	if err := errors.Join(check(levels.Within, neighbors), check(levels.Between, leaders), levels.Close()); err != nil {
		return err
	}
	if err := coll.Barrier(ctx, levels.Within); !errors.Is(err, comm.ErrClosed) {
		return fmt.Errorf("after Close, got %v", err)
	}
	return nil
}

func TestSplit(t *testing.T) {
	for _, layout := range []string{"A", "AAA", "AABB", "ABAB", "ABBB", "ABC", "ABCBA"} {
		conformance.Job{Layout: layout}.Test(t, func(ctx context.Context, world *comm.Comm) error {
			reversed, err := world.Split(ctx, 0, -world.Rank())
			if err != nil {
				return err
			}
			backwards := []byte(layout)
			slices.Reverse(backwards)
			return errors.Join(checkLevels(ctx, world, layout), checkLevels(ctx, reversed, string(backwards)))
		})
	}
}

func TestNilArguments(t *testing.T) {
	if _, err := hierarchy.Split(t.Context(), nil); !errors.Is(err, comm.ErrInvalid) {
		t.Errorf("Split of nil gave %v", err)
	}
	if err := (hierarchy.Levels{}).Close(); err != nil {
		t.Errorf("closing no levels gave %v", err)
	}
	err := conformance.Job{Layout: "AB"}.Run(func(ctx context.Context, c *comm.Comm) error {
		return hierarchy.Allreduce[int](ctx, c, nil, nil, nil)
	})
	if !errors.Is(err, comm.ErrInvalid) || !strings.Contains(err.Error(), "hierarchy.Allreduce: the operator is nil") {
		t.Errorf("a nil operator gave %v", err)
	}
}
