package promises

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

const (
	// hangLimit only catches a hang.
	hangLimit = 50 * time.Second
	// stall is long enough for a call to ask what has become of its peer, usually.
	// A test that waits this long only reaches more code; no result depends on it.
	stall = 60 * time.Millisecond

	small = 8
	// offered is a size that no transport sends before its receive has matched.
	offered = 200 << 10
)

// A rank is what a test knows on one rank.
type rank struct {
	ctx   context.Context
	world *comm.Comm
	id    int
	job   int    // which of the test's jobs it belongs to
	dir   string // shared by all the test's ranks
}

// asGoroutines runs f on ranks laid out as for commtest.RunHosts.
func asGoroutines(t *testing.T, layout string, f func(*rank)) {
	dir := t.TempDir()
	commtest.RunHosts(t, layout, func(ctx context.Context, world *comm.Comm) error {
		ctx, cancel := context.WithTimeout(ctx, hangLimit)
		defer cancel()
		f(&rank{ctx: ctx, world: world, id: world.Rank(), dir: dir})
		return nil
	})
}

// hosts is the layout with one rank on each of n hosts.
func hosts(n int) string {
	labels := make([]rune, n)
	for i := range labels {
		labels[i] = '一' + rune(i) // an alphabet with enough letters
	}
	return string(labels)
}

// within returns a context that ends after d.
func (r *rank) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(r.ctx, d)
	context.AfterFunc(ctx, cancel)
	return ctx
}

func (r *rank) barrier() { ok(coll.Barrier(r.ctx, r.world)) }

// dup returns once every rank has the new communicator, so that it is safe to break.
func (r *rank) dup() *comm.Comm {
	c := must(r.world.Dup(r.ctx))
	r.barrier()
	return c
}

// message returns bytes that follow from the tag. Their period is a prime, so
// that data shifted by a chunk looks wrong.
func message(size, tag int) []byte {
	period := make([]byte, 251)
	for i := range period {
		period[i] = byte(tag + i + 1)
	}
	return bytes.Repeat(period, size/len(period)+1)[:size]
}

func verify(status comm.Status, buf []byte, size, tag int) {
	check(status.Tag == tag && status.Count == size, "got message %d of %d bytes, want message %d of %d", status.Tag, status.Count, tag, size)
	check(bytes.Equal(buf[:size], message(size, tag)), "message %d has the wrong contents", tag)
}

func (r *rank) send(c *comm.Comm, size, to, tag int) {
	ok(comm.Send(r.ctx, c, message(size, tag), to, tag))
}

// recv requires that the next message from a rank is this one.
func (r *rank) recv(c *comm.Comm, size, from, tag int) {
	buf := make([]byte, size)
	verify(must(comm.Recv(r.ctx, c, buf, from, comm.AnyTag)), buf, size, tag)
}

// announce lets await return on other ranks. Unlike a message, it makes no link
// and needs no descriptor.
func (r *rank) announce(event string) { ok(os.Mkdir(r.eventPath(event, r.job, r.id), 0o700)) }

// await waits until each of these ranks has announced the event.
func (r *rank) await(event string, ranks ...int) { r.awaitIn(r.job, event, ranks...) }

func (r *rank) awaitIn(job int, event string, ranks ...int) {
	for _, id := range ranks {
		r.until(fmt.Sprintf("rank %d to announce %q", id, event), func() bool {
			_, err := os.Stat(r.eventPath(event, job, id))
			return err == nil
		})
	}
}

func (r *rank) eventPath(event string, job, id int) string {
	return filepath.Join(r.dir, fmt.Sprintf("%s.%d.%d", event, job, id))
}

// meet is a barrier of these ranks that makes no link.
func (r *rank) meet(event string, ranks ...int) {
	r.announce(event)
	r.await(event, ranks...)
}

func (r *rank) until(what string, holds func() bool) {
	for pause := time.Millisecond; !holds(); pause = min(2*pause, 20*time.Millisecond) {
		check(r.ctx.Err() == nil, "rank %d gave up waiting for %s", r.id, what)
		time.Sleep(pause)
	}
}

// everyone lists the world's ranks.
func (r *rank) everyone() []int {
	ranks := make([]int, r.world.Size())
	for i := range ranks {
		ranks[i] = i
	}
	return ranks
}
