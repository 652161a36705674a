package coll_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

// Rank 0 gives up while rank 1's operator is reading the buffer that it lent. A first such buffer is always lent.
func TestAReaderOfALoanLearnsWhyTheLenderGaveUp(t *testing.T) {
	const length = 2048
	lending, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	gaveUp := make(chan struct{})
	hold := sync.OnceFunc(func() {
		giveUp()
		<-gaveUp
	})
	sum := coll.NewOp(func(a, b int64) int64 { hold(); return a + b }, true)
	errs := commtest.Try(t, "AA", func(ctx context.Context, c *comm.Comm) error {
		if c.Rank() == 1 {
			return coll.Reduce(ctx, c, make([]int64, length), make([]int64, length), sum, 1)
		}
		defer close(gaveUp)
		src, err := comm.Alloc[int64](c, length)
		if err != nil {
			return err
		}
		return coll.Reduce(lending, c, nil, src, sum, 1)
	})
	if !errors.Is(errs[1], comm.ErrAborted) || !strings.Contains(errs[1].Error(), "context canceled") {
		t.Errorf("the reader got %v", errs[1])
	}
}
