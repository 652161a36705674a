package link_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/link"
)

// Both ranks send at once, and give up many of their sends, until the keys have changed several times.
func TestMessagesSurviveRenewalsAndCancelling(t *testing.T) {
	t.Setenv(job.EnvEncrypt, "on")
	sessions := link.RenewOften(t)
	const data, report = 0, 1
	commtest.RunHosts(t, "AB", func(ctx context.Context, c *comm.Comm) error {
		peer := 1 - c.Rank()
		for round := int32(0); ; round++ {
			want := slices.Repeat([]int32{round}, 1<<(round*7%19))
			got := make([]int32, len(want))
			receive := comm.Irecv(c, got, peer, data)
			brief, cancel := context.WithTimeout(ctx, time.Duration(round%4)*100*time.Microsecond)
			err := comm.Ssend(brief, c, want, peer, data)
			if cancel(); errors.Is(err, context.DeadlineExceeded) {
				err = comm.Send(ctx, c, want, peer, data)
			}
			if err := errors.Join(err, comm.WaitAll(ctx, receive)); err != nil {
				return err
			}
			if !slices.Equal(got, want) {
				return fmt.Errorf("the message of round %d differs", round)
			}
			mine, theirs := []bool{round > 19 && sessions.Load() > 8}, []bool{false}
			if _, err := comm.Sendrecv(ctx, c, theirs, peer, mine, peer, report); err != nil || mine[0] && theirs[0] {
				return err
			}
		}
	})
}
