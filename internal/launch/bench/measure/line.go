package measure

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"sync/atomic"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A reading is the quickest of several bursts, so that a stall does not pass for distance.
const (
	bursts       = 8
	tripsInBurst = 50
)

// lineInterval is the time between readings in a long pass.
const lineInterval = 50 * time.Millisecond

// line is a word that two ranks hand back and forth, to tell how far apart their
// CPUs are. It lies in a file, so that no library under test has a part in it.
type line struct {
	page []byte
	word *atomic.Uint64
	turn uint64 // the word's value when this rank is next to add one
}

// openLine maps a file of zeros that no other job has used.
func (r *rank) openLine(path string) (*line, error) {
	if r.size != 2 {
		return nil, fmt.Errorf("a cache line is timed between 2 ranks, not %d", r.size)
	}
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	page, err := sys.MapFile(f)
	if err != nil {
		return nil, err
	}
	return &line{page, firstWord(page), uint64(r.self)}, nil
}

func (l *line) close() { sys.Unmap(l.page) }

// readLine gives the line's passage one way in nanoseconds, or zero if there is
// no line. It widens timing's extremes to take that in.
func (r *rank) readLine(timing *spec.Timing) (float64, error) {
	l := r.line
	if l == nil {
		return 0, nil
	}
	// A spinning rank serves no messages, so none may be under way.
	if err := coll.Barrier(r.ctx, r.world); err != nil {
		return 0, err
	}
	quickest := math.Inf(1)
	for range bursts {
		start := now()
		for range tripsInBurst {
			for l.word.Load() != l.turn {
			}
			l.word.Store(l.turn + 1)
			l.turn += 2
		}
		quickest = min(quickest, float64(now()-start))
	}
	reading := quickest / (2 * tripsInBurst)
	timing.LineLeast, timing.LineMost = min(cmp.Or(timing.LineLeast, reading), reading), max(timing.LineMost, reading)
	return reading, nil
}
