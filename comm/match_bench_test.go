package comm_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

// One rank sends to itself, past a crowd of messages or receives with other tags.
func BenchmarkMatching(b *testing.B) {
	for _, waiting := range []string{"messages", "receives"} {
		for _, crowd := range []int{0, 100_000} {
			b.Run(fmt.Sprintf("%s=%d", waiting, crowd), func(b *testing.B) {
				commtest.Run(b, 1, func(ctx context.Context, c *comm.Comm) error {
					dst, src := []int{0}, []int{1}
					for tag := 1; tag <= crowd; tag++ {
						if waiting == "messages" {
							ok(comm.Send(ctx, c, src, 0, tag))
						} else {
							comm.Irecv[int](c, nil, 0, tag)
						}
					}
					must(comm.Sendrecv(ctx, c, dst, 0, src, 0, 0)) // drains the lane
					for b.Loop() {
						must(comm.Sendrecv(ctx, c, dst, 0, src, 0, 0))
					}
					return nil
				})
			})
		}
	}
}
