package collective

import (
	"strings"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/progress"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// configFor is for one rank of a layout, which has a letter for each rank's host.
// It has no network, so only ranks of one host can talk.
func configFor(layout string, rank int) Config {
	config := Config{Config: engine.Config{
		Job: 7, Rank: rank, Address: make([]string, len(layout)), Annex: new(annex.Heap),
		Goroutines: true, LinkTimeout: time.Minute, Sizes: engine.DefaultSizes, Timing: progress.DefaultTiming,
	}}
	config.Sizes.LaneBytes, config.Sizes.StageSlot = 16<<10, 256
	config.Segment = sys.Aligned(SegmentSize(strings.Count(layout, layout[rank:rank+1]), config.Sizes))
	for _, label := range layout {
		config.Host = append(config.Host, strings.IndexRune(layout, label))
	}
	return config
}

func newWorld(t *testing.T, config Config) *Comm {
	t.Helper()
	c, err := NewWorld(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Group().Close() })
	return c
}

// newPair returns the worlds of two ranks on one host.
func newPair(t *testing.T) (first, second *Comm) {
	config := configFor("aa", 0)
	first = newWorld(t, config)
	config.Rank = 1
	return first, newWorld(t, config)
}

func TestSegmentStaysUnderThreeMiBARank(t *testing.T) {
	for ranks := 1; ranks <= job.MaxRanksPerHost; ranks++ {
		if size := SegmentSize(ranks, engine.DefaultSizes); size >= ranks*3<<20 {
			t.Fatalf("%d ranks take %d bytes each", ranks, size/ranks)
		}
	}
}

func TestOwnPartsAreApartAndMostOfTheSegment(t *testing.T) {
	config := configFor("aaa", 0)
	config.Sizes = engine.DefaultSizes
	config.Segment = sys.Aligned(SegmentSize(3, config.Sizes))
	owned := make([]bool, len(config.Segment))
	total := 0
	for config.Rank = range 3 {
		for _, part := range newWorld(t, config).OwnParts() {
			for i := range part.Size {
				if owned[part.Offset+i] {
					t.Fatalf("rank %d claims byte %d, which is another's", config.Rank, part.Offset+i)
				}
				owned[part.Offset+i] = true
			}
			total += part.Size
		}
	}
	if total < len(owned)*9/10 {
		t.Errorf("only %d of %d bytes have an owner", total, len(owned))
	}
}
