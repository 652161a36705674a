package commtest

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/job/stuck"
)

// watch logs what the ranks are doing, once, if they deadlock. It leaves them
// running, since another goroutine may yet send.
//
// Without -v the log shows only when the test ends, and is lost if that runs out
// of time. So then the table goes to standard error too.
func watch(t testing.TB, ranks *inprocess.Watch) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	looks := stuck.Looks()
	var watching sync.WaitGroup
	watching.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-looks.C:
			}
			if table, deadlocked := ranks.Look(); deadlocked {
				table = stuck.Notice() + "\n" + table
				if !logShowsAtOnce() {
					fmt.Fprintf(os.Stderr, "%s: %s\n", t.Name(), table)
				}
				t.Logf("%s", table)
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

// logShowsAtOnce is testing.Verbose, which would panic outside a test binary.
func logShowsAtOnce() bool { return testing.Testing() && testing.Verbose() }
