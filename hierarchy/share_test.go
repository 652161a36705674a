package hierarchy_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/hierarchy"
)

func TestEachHostHasOneCopy(t *testing.T) {
	for _, layout := range []string{"A", "AAAA", "ABABB", "ABC"} {
		commtest.RunHosts(t, layout, func(ctx context.Context, world *comm.Comm) error {
			c, err := world.Split(ctx, 0, -world.Rank())
			if err != nil {
				return err
			}
			s, err := hierarchy.Share(ctx, c, 2, func(data []int64) error {
				data[0] += int64(world.Rank())
				return nil
			})
			if err := errors.Join(err, c.Close()); err != nil {
				return err
			}
			atomic.AddInt64(&s.Data[1], 1)
			if err := coll.Barrier(ctx, world); err != nil {
				return err
			}
			host := layout[world.Rank():][:1]
			if filler, ranks := strings.LastIndex(layout, host), strings.Count(layout, host); s.Data[0] != int64(filler) || s.Data[1] != int64(ranks) {
				t.Errorf("on %s, rank %d sees %v; want it filled by %d and counted by %d", layout, world.Rank(), s.Data, filler, ranks)
			}
			return errors.Join(s.Close(), s.Close(), (*hierarchy.Shared[int])(nil).Close())
		})
	}
}

func TestAFailureToShareIsAnErrorOnAll(t *testing.T) {
	errTorn := fmt.Errorf("the table is torn: %w", fs.ErrNotExist)
	commtest.RunHosts(t, "AABB", func(ctx context.Context, c *comm.Comm) error {
		s, err := hierarchy.Share(ctx, c, 10, func([]int) error {
			if c.Rank() == 2 {
				return errTorn
			}
			return nil
		})
		if s != nil || !errors.Is(err, fs.ErrNotExist) || errors.Is(err, errTorn) != (c.Rank() == 2) || err.Error() != "hierarchy.Share: rank 2: "+errTorn.Error() {
			t.Errorf("rank %d got %v, %v", c.Rank(), s, err)
		}
		if _, err := hierarchy.Share[string](ctx, c, 1, nil); !errors.Is(err, comm.ErrInvalid) {
			t.Errorf("strings gave %v", err)
		}
		if _, err := hierarchy.Share[int](ctx, c, -1, nil); !errors.Is(err, comm.ErrInvalid) {
			t.Errorf("a negative length gave %v", err)
		}
		return coll.Barrier(ctx, c)
	})
}
