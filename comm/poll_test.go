package comm_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// The first ranks to see the barrier end leave while the last still polls.
func TestPollingUntilABarrierEndsNeverFails(t *testing.T) {
	for _, layout := range []string{"AA", "AAAA", "AB", "AABB"} {
		t.Run(layout, func(t *testing.T) {
			for round := 0; round < jobtest.Rounds(40, 400) && !t.Failed(); round++ {
				commtest.RunHosts(t, layout, pollUntilAllHaveSent)
			}
		})
	}
}

func pollUntilAllHaveSent(ctx context.Context, c *comm.Comm) error {
	pending := comm.Issend(c, []int{c.Rank()}, (c.Rank()+1)%c.Size(), 0)
	var got []int
	for sent := false; ; time.Sleep(time.Microsecond) {
		if status, found, err := comm.TryProbe(c, comm.AnySource, 0); err != nil {
			return err
		} else if found {
			got = append(got, -1)
			must(comm.Recv(ctx, c, got[len(got)-1:], status.Source, 0))
		}
		if _, finished, err := pending.Test(); err != nil {
			return err
		} else if finished && sent {
			break
		} else if finished {
			pending, sent = coll.Ibarrier(c), true
		}
	}
	equal(fmt.Sprint(got), fmt.Sprint([]int{(c.Rank() + c.Size() - 1) % c.Size()}))
	return nil
}
