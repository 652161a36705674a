package costs

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// trace runs the calls on a machine whose ranks are dealt to the hosts in turn. It
// returns what each rank did in each, and the pairs that had connected by the end.
func trace(t *testing.T, a machine, calls []row) (events [][][]collective.Event, dialled []pair) {
	var layout []rune
	for rank := range a.p() {
		layout = append(layout, 'A'+rune(rank%a.h))
	}
	for range calls {
		events = append(events, make([][]collective.Event, a.p()))
	}
	current := make([][]collective.Event, a.p())
	var dials sync.Map
	observe := func(config *collective.Config) {
		config.Network.Encrypt = false // it changes no count, and its handshakes would take half the time
		rank, addresses := config.Rank, config.Address
		config.Trace = func(e collective.Event) { current[rank] = append(current[rank], e) }
		config.Dial = func(ctx context.Context, address string, timeout time.Duration) (net.Conn, error) {
			dials.Store(pair{rank, slices.Index(addresses, address)}, true)
			return link.Dial(ctx, address, timeout)
		}
	}
	job := conformance.Job{Layout: string(layout), Sizes: engine.DefaultSizes, Options: []inprocess.Option{observe}}
	job.Test(t, func(ctx context.Context, c *comm.Comm) error {
		for i, call := range calls {
			if err := call.run(ctx, c); err != nil {
				return err
			}
			events[i][c.Rank()], current[c.Rank()] = current[c.Rank()], nil
		}
		// Leaving dials too, so no rank leaves before the count.
		err := coll.Barrier(ctx, c)
		if c.Rank() == 0 {
			for p := range dials.Range {
				dialled = append(dialled, p.(pair))
			}
		}
		if err != nil {
			return err
		}
		return coll.Barrier(ctx, c)
	})
	if t.Failed() {
		t.FailNow()
	}
	return events, dialled
}

func TestCollectivesCostWhatTheirFilesState(t *testing.T) {
	for _, a := range []machine{{8, 1}, {8, 4}, {11, 1}, {11, 3}, {64, 1}, {64, 2}} {
		t.Run(fmt.Sprintf("%d hosts of %d", a.h, a.m), func(t *testing.T) {
			if a.p() > 32 && (jobtest.Race || testing.Short()) {
				t.Skip("heavy")
			}
			calls := slices.DeleteFunc(slices.Concat(rows, composed), func(r row) bool { return r.n > 8 && a.p() > 64 && !jobtest.Thorough() })
			events, dialled := trace(t, a, calls)
			for i, call := range calls {
				got, links, err := costOf(a.h, events[i])
				limit := call.limit(a, call.n)
				t.Logf("%s of %d bytes: %+v, within %+v", call.name, call.n, got, limit)
				if err != nil || got.rounds < 1 || got.rounds > limit.rounds || got.bytes > limit.bytes || got.sockets > limit.sockets {
					t.Errorf("%s of %d bytes cost %+v, %v; want at most %+v", call.name, call.n, got, err, limit)
				}
				dialled = slices.DeleteFunc(dialled, func(p pair) bool { return links[p] })
			}
			if len(dialled) > a.p() {
				t.Errorf("%d sockets were not counted, but a rank has only one witness: %v", len(dialled), dialled)
			}
		})
	}
}

func TestTheModelInTheDocsFollowsFromTheCosts(t *testing.T) {
	page, err := os.ReadFile("../../../docs/performance.md")
	if err != nil {
		t.Fatal(err)
	}
	var table strings.Builder
	for _, r := range rows {
		c := r.limit(machine{1000, 4}, r.n)
		fmt.Fprintf(&table, "| %s | %s | %d | %s | %d |\n", r.name, amount(r.n), c.rounds, amount(c.bytes), c.sockets)
	}
	if !strings.Contains(strings.ReplaceAll(string(page), "\r\n", "\n"), table.String()) {
		t.Errorf("the model in docs/performance.md should have these rows:\n%s", &table)
	}
}

// amount rounds up.
func amount(bytes int) string {
	switch {
	case bytes < 4*kib:
		return fmt.Sprintf("%d B", bytes)
	case bytes < 4*kib*kib && bytes%(kib*kib) != 0:
		return fmt.Sprintf("%d KiB", ceil(bytes, kib))
	}
	return fmt.Sprintf("%d MiB", ceil(bytes, kib*kib))
}
