package join_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/join"
)

func TestABridgeShrinks(t *testing.T) {
	var joined sync.WaitGroup
	joined.Add(4)
	shrink := func(ctx context.Context, _ *comm.Comm, b *join.Bridge) error {
		joined.Done()
		if joined.Wait(); b.Comm.Rank() == 0 {
			return nil
		}
		c, err := b.Comm.Shrink(ctx)
		if err != nil {
			return err
		}
		closeErr := b.Comm.Close()
		sum, err := coll.AllreduceValue(ctx, c, b.Comm.Rank(), coll.Sum)
		if err == nil && (sum != 1+2+3 || c.Size() != 3) {
			err = fmt.Errorf("%d survivors have the sum %d", c.Size(), sum)
		}
		return errors.Join(closeErr, err, c.Close())
	}
	meet(t, "AA", "AA", 1, shrink, shrink)
}
