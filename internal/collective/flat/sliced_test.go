package flat_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/internal/collective/choose"
)

func TestResultTooLargeToCacheIsWhole(t *testing.T) {
	commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
		const count = choose.StreamResultFrom/4 + 5
		dst, src := make([]int32, count+1)[1:], make([]int32, count)
		for i := range src {
			src[i] = int32(i + c.Rank())
		}
		err := coll.Allreduce(ctx, c, dst, src, coll.Sum)
		for i := 0; err == nil && i < count; i++ {
			if dst[i] != int32(3*i+3) {
				err = fmt.Errorf("element %d is %d", i, dst[i])
			}
		}
		return err
	})
}
