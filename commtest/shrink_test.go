package commtest_test

import (
	"context"
	"regexp"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

func TestShrinksInDifferentOrdersShowInTheTable(t *testing.T) {
	hurry(t)
	untilLogged, logged := context.WithCancel(t.Context())
	defer logged()
	test := &loggedTest{TB: t, onLog: logged}
	commtest.Try(test, "AA", func(ctx context.Context, world *comm.Comm) error {
		// A rank that waits on a channel is never taken for stuck, however slow this first call is.
		var c *comm.Comm
		shrunk := make(chan error)
		go func() {
			var err error
			c, err = world.Shrink(ctx)
			shrunk <- err
		}()
		if err := <-shrunk; err != nil {
			return err
		}
		_, err := []*comm.Comm{world, c}[world.Rank()].Shrink(untilLogged)
		return err
	})
	want := regexp.MustCompile(`(?s)0 +Shrink +world .*1 +Shrink +world\.shrink `)
	if len(test.logs) != 1 || !want.MatchString(test.logs[0]) {
		t.Errorf("log: %s", test.logs)
	}
}
