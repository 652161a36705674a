// Package timing shows how to time your own code across ranks with testing.B:
//
//	go test -bench . -exec "shmrun -n 2 -bind-to core" ./examples/timing
package timing

import (
	"context"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
)

// dot is the code to time: a product of vectors that are spread over the ranks.
func dot(ctx context.Context, c *comm.Comm, x, y []float64) (float64, error) {
	sum := 0.0
	for i := range x {
		sum += x[i] * y[i]
	}
	return coll.AllreduceValue(ctx, c, sum, coll.Sum)
}
