package commtest_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

// t stands for the *testing.T that a test is given.
var t testing.TB = new(standIn)

func ExampleRun() {
	commtest.Run(t, 4, func(ctx context.Context, c *comm.Comm) error {
		sum, err := coll.AllreduceValue(ctx, c, c.Rank(), coll.Sum)
		if c.Rank() == 0 {
			fmt.Println(sum)
		}
		return err
	})
	// Output: 6
}

func ExampleRunHosts() {
	commtest.RunHosts(t, "ABAB", func(ctx context.Context, c *comm.Comm) error {
		squares, err := coll.GatherValue(ctx, c, c.Rank()*c.Rank(), 0)
		if c.Rank() == 0 {
			fmt.Println(squares)
		}
		return err
	})
	// Output: [0 1 4 9]
}

func ExampleKill() {
	errs := commtest.Try(t, "AAA", func(ctx context.Context, c *comm.Comm) error {
		switch c.Rank() {
		case 0:
			_, _, err := comm.RecvValue[int](ctx, c, 2, 0)
			return err
		case 2:
			commtest.Kill(c)
		}
		return nil
	})
	for _, err := range errs {
		fmt.Println(err)
	}
	// Output:
	// comm.RecvValue: rank 2 has died
	// <nil>
	// the rank was killed
}
