//go:build (amd64 || arm64) && !go1.28

package coll_test

import (
	"context"
	"runtime"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

func TestAnOperatorMayLeaveItsThreadLocked(t *testing.T) {
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		buf := []int{1}
		op := coll.NewOp(func(a, b int) int { runtime.LockOSThread(); return a + b }, true)
		return comm.WaitAll(ctx, coll.Iallreduce(c, buf, buf, op))
	})
}
