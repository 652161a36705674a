package comm_test

import (
	"context"
	"errors"
	"regexp"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

func TestAllocBeyondMemoryNamesTheLimit(t *testing.T) {
	commtest.Run(t, 1, func(_ context.Context, c *comm.Comm) error {
		_, err := comm.Alloc[byte](c, 1<<50)
		if !errors.Is(err, comm.ErrInvalid) || !regexp.MustCompile(`(memory|cgroup).* is \d+ MiB`).MatchString(err.Error()) {
			t.Errorf("got %v", err)
		}
		return nil
	})
}
