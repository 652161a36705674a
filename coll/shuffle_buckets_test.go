package coll

import (
	"context"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/internal/datatype"
)

// Its sends may still be reading them, and would deliver what the next call put there.
func TestAFailedShuffleOffersItsBucketsToNoOtherCall(t *testing.T) {
	type element int
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		_, err := Shuffle(ctx, c, nil, []element{0, 1}, func(e element) int { return int(e) })
		if bucket := takeBuckets[element](datatype.Of[element](), 1, 0).byRank[0]; err == nil || cap(bucket) > 0 {
			t.Errorf("after %v, the next call has a used bucket of %d", err, cap(bucket))
		}
		return nil
	})
}
