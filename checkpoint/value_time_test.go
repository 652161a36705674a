package checkpoint_test

import (
	"context"
	"testing"
	"time"
	_ "time/tzdata" // so that these tests need no files

	"github.com/shmcomm/shmcomm/checkpoint"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

func TestATimeKeepsItsChangesOfClocks(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	check(err)
	for _, location := range []*time.Location{berlin, time.UTC, time.Local, time.FixedZone("CET", 3660)} {
		winter := time.Date(2026, 1, 1, 12, 0, 0, 5, location)
		type times struct {
			Plain   time.Time
			Pointer *time.Time
			Held    any
		}
		got, err := reload[times](t, times{winter, &winter, winter})
		check(err)
		for _, loaded := range []time.Time{got.Plain, *got.Pointer, got.Held.(time.Time)} {
			if got, want := loaded.AddDate(0, 6, 0), winter.AddDate(0, 6, 0); !got.Equal(want) || !loaded.Equal(winter) {
				t.Errorf("%v loaded as %v, and half a year later is %v", winter, loaded, got)
			}
		}
	}
}

func TestATimeInAnUnknownLocationIsRefused(t *testing.T) {
	dir := t.TempDir()
	putManifest(dir, 2, `{"name":"t","kind":"value","value":"2026-01-01T12:00:00+01:00[Nowhere/Town]"}`)
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		wantError(t, checkpoint.Load(ctx, c, dir, checkpoint.Value("t", new(time.Time))), comm.ErrMismatch, "Nowhere/Town", "time/tzdata")
		return nil
	})
}
