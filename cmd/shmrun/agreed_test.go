package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
	"github.com/shmcomm/shmcomm/spmd"
)

func init() {
	programs["agree-to-fail"] = func() {
		comm.Main(func(ctx context.Context, c *comm.Comm) (err error) {
			owns := fmt.Sprint(c.Rank()) == os.Args[1]
			if owns {
				err = errors.New("no input")
			}
			err = spmd.Agree(ctx, c, err)
			_ = coll.Barrier(ctx, c) // so that no abort finds a rank still agreeing
			if !owns {
				<-ctx.Done() // a rank that is slow to report may be killed first
			}
			return err
		})
	}
}

func TestAnAgreedFailureHasOneAccount(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		for _, owner := range []string{"0", "2"} {
			result := jobtest.Run(t, append(where, "-n", "4", jobtest.Self(), "agree-to-fail", owner)...)
			result.Ended(t, 1)
			wantMatches(t, result, `(?m)^shmrun: rank `+owner+`( on far-.)? failed: no input\n(  ranks? [-,0-9]+ failed as a result\n)?\z`)
		}
	})
}
