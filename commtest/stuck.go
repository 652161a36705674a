package commtest

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/job/stuck"
)

// watch logs what the ranks are doing, once, if they deadlock. It leaves them
// running, since another goroutine may yet send.
//
// A test that runs out of time loses its log, so shortly before then the table goes to standard error too.
func watch(t testing.TB, ranks *inprocess.Watch) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	deadline, looks, margin := deadlineOf(t), stuck.Looks(), stuck.After/2
	var watching sync.WaitGroup
	watching.Go(func() {
		for logged := false; ; {
			select {
			case <-ctx.Done():
				return
			case <-looks.C:
			}
			table, deadlocked := ranks.Look()
			if !deadlocked {
				continue
			}
			table = stuck.Notice() + "\n" + table
			if !logged {
				logged = true
				t.Logf("%s", table)
			}
			if !deadline.IsZero() && time.Until(deadline) < margin {
				fmt.Fprintf(os.Stderr, "%s: %s\n", t.Name(), table)
				return
			}
		}
	})
	return func() {
		cancel()
		looks.Stop()
		watching.Wait()
	}
}

// deadlineOf returns the zero time if there is none.
func deadlineOf(t testing.TB) (deadline time.Time) {
	defer func() { _ = recover() }() // Deadline panics in a synctest bubble, and nothing tells of one
	if limited, ok := t.(interface{ Deadline() (time.Time, bool) }); ok {
		deadline, _ = limited.Deadline()
	}
	return deadline
}
