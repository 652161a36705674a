package conformance

import (
	"cmp"
	"context"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/job/session"
	"github.com/shmcomm/shmcomm/internal/progress"
)

// SmallSizes let a few kilobytes reach every path.
var SmallSizes = engine.Sizes{
	LaneBytes: 32 << 10, StageSlot: 1 << 10,
	EagerLocal: 512, EagerRemote: 2 << 10, Credits: 64 << 10,
	Chunk: 3 << 10, Piece: 4 << 10,
}

// hangLimit only catches a hang.
const hangLimit = 2 * time.Minute

// A Job is a set of goroutine ranks.
type Job struct {
	Layout  string       // a letter for each rank, naming its host
	Forced  string       // as in SHMCOMM_ALGORITHM
	Sizes   engine.Sizes // SmallSizes if zero
	Chunked bool         // no single copy
	Timed   bool         // wait as real jobs do; otherwise a lost wake-up is a hang
	Options []inprocess.Option
}

// Run calls f on every rank, and returns the failures.
func (j Job) Run(f func(context.Context, *comm.Comm) error) error {
	config, err := session.Settings()
	if err != nil {
		return err
	}
	if config.Forced, err = choose.Parse(j.Forced); err != nil {
		return err
	}
	config.Sizes, config.SingleCopy = cmp.Or(j.Sizes, SmallSizes), config.SingleCopy && !j.Chunked
	if !j.Timed {
		config.Timing = progress.UntimedWaits
	}
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	defer cancel()
	return inprocess.Run(ctx, []rune(j.Layout), config, func(ctx context.Context, world *collective.Comm) error {
		return f(ctx, (*comm.Comm)(world))
	}, j.Options...)
}

// Test is Run, and fails t if a rank does.
func (j Job) Test(t testing.TB, f func(context.Context, *comm.Comm) error) {
	t.Helper()
	if err := j.Run(f); err != nil {
		t.Errorf("on %s, forcing %q: %v", j.Layout, j.Forced, err)
	}
}
