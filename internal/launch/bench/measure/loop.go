package measure

import (
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

// A pass is a series of blocks, each a number of calls that all ranks agree on.
const (
	blocksInBudget = 20      // a block aims to last this fraction of the budget
	warmupShare    = 4       // and the warm-up at least this fraction
	minBlocks      = 3       // blocks that are timed, however slow the call
	maxGrowth      = 16      // of the calls from one block to the next
	maxBatch       = 1 << 24 // calls in a batch
	maxLockstep    = 4096    // calls in a block that times each one
)

var epoch = time.Now()

// now reads the monotonic clock, in nanoseconds.
func now() int64 { return int64(time.Since(epoch)) }

func (r *rank) prepareClock() {
	r.times = make([]float64, maxLockstep+1)
	for i := range r.times {
		start := now()
		r.times[i] = float64(now() - start)
	}
	r.clockCost = spec.Median(r.times)
}

// rotate comes before every call.
func (t *trial) rotate() {
	if t.Rotate {
		t.root++
		if t.root == t.size {
			t.root = 0
		}
	}
}

// batch times n calls back to back, and gives one time: their mean, with any rewrite.
func (t *trial) batch(n int) ([]float64, error) {
	if err := coll.Barrier(t.ctx, t.world); err != nil {
		return nil, err
	}
	start := now()
	for range n {
		if t.Rewrite {
			t.rewrite()
		}
		t.rotate()
		if err := t.call(t); err != nil {
			return nil, err
		}
	}
	t.times[0] = (float64(now()-start) - t.clockCost) / float64(n)
	return t.times[:1], nil
}

// lockstep times n calls one by one. The rewrite and the barrier are not timed.
func (t *trial) lockstep(n int) ([]float64, error) {
	for i := range n {
		if t.Rewrite {
			t.rewrite()
		}
		t.rotate()
		if err := coll.Barrier(t.ctx, t.world); err != nil {
			return nil, err
		}
		start := now()
		err := t.call(t)
		t.times[i] = float64(now()-start) - t.clockCost
		if err == nil && t.CheckEach {
			err = t.op.check(t)
		}
		if err != nil {
			return nil, err
		}
	}
	return t.times[:n], nil
}

// trips times n round trips one by one, back to back. Each reading of the clock
// ends one and begins the next, so no stall falls between two samples.
func (t *trial) trips(n int) ([]float64, error) {
	if err := coll.Barrier(t.ctx, t.world); err != nil {
		return nil, err
	}
	// This one waits for the other rank to leave the barrier.
	if err := t.call(t); err != nil {
		return nil, err
	}
	start := now()
	for i := range n {
		if err := t.call(t); err != nil {
			return nil, err
		}
		if t.timed { // the other rank's clock would only delay its answer
			end := now()
			t.times[i], start = float64(end-start)-t.clockCost, end
		}
	}
	return t.times[:n], nil
}

// A loop makes n calls. It gives a time for each, or one for them all.
type loop func(t *trial, n int) ([]float64, error)

// loop also reports whether that loop times each call.
func (t *trial) loop() (_ loop, each bool) {
	switch {
	case t.Lockstep:
		return (*trial).lockstep, true
	case t.Tail && t.roundTrip && !t.Rewrite:
		return (*trial).trips, true
	}
	return (*trial).batch, false
}

// block is the outcome of one run of a loop.
type block struct {
	slowest []float64 // each time, from the rank that took longest; valid until the next block
	own     float64   // this rank's time in all the calls
	wall    float64   // the whole block, untimed parts too; the same on every rank
}

func (t *trial) block(run loop, n int) (b block, err error) {
	start := now()
	times, err := run(t, n)
	if err != nil {
		return b, err
	}
	agreed := append(times, float64(now()-start))
	for i := range times {
		if !t.timed || times[i] < 0 {
			times[i] = 0
		}
		times[i] /= float64(t.messages)
		b.own += times[i] * float64(n/len(times))
	}
	err = coll.Allreduce(t.ctx, t.world, agreed, agreed, coll.Max)
	b.slowest, b.wall = times, agreed[len(times)]
	return b, err
}

// resize gives the calls for the block after one whose n calls took wall. It
// shrinks slowly, so that one stall does not lead to a run of tiny blocks.
func resize(n int, wall, aim float64, limit int) int {
	factor := min(max(aim/wall, 0.5), maxGrowth)
	return min(max(int(float64(n)*factor), 1), limit)
}

// pass warms up and then times blocks until the budget is spent. The result is
// complete only on rank 0.
func (t *trial) pass() (timing spec.Timing, err error) {
	run, each := t.loop()
	budget := float64(t.Budget)
	n, limit, aim := 1, maxBatch, budget/blocksInBudget
	if each {
		limit = maxLockstep
	}
	// The first block pays for connections and page faults, so it is never the last.
	for blocks, spent := 0, 0.0; blocks < 2 || spent < budget/warmupShare; blocks++ {
		b, err := t.block(run, n)
		if err != nil {
			return timing, err
		}
		if blocks > 0 {
			spent += b.wall
		}
		n = resize(n, b.wall, aim, limit)
	}

	if timing.LineBefore, err = t.readLine(&timing); err != nil {
		return timing, err
	}
	samples, own, nextReading := spec.Samples{}, 0.0, float64(lineInterval)
	for blocks, spent := 0, 0.0; blocks < minBlocks || spent < budget; blocks++ {
		if spent > nextReading {
			nextReading = spent + float64(lineInterval)
			if _, err := t.readLine(&timing); err != nil {
				return timing, err
			}
		}
		b, err := t.block(run, n)
		if err != nil {
			return timing, err
		}
		if t.self == 0 {
			samples.Add(b.slowest)
		}
		for _, sample := range b.slowest {
			timing.Slowest += sample * float64(n/len(b.slowest))
		}
		own += b.own
		spent += b.wall
		timing.Calls += int64(n)
		n = resize(n, b.wall, aim, limit)
	}
	if timing.LineAfter, err = t.readLine(&timing); err != nil {
		return timing, err
	}

	totals := []float64{own, 0} // time, and calls that were timed
	if t.timed {
		totals[1] = float64(timing.Calls)
	}
	if err := coll.Allreduce(t.ctx, t.world, totals, totals, coll.Sum); err != nil || t.self != 0 {
		return timing, err
	}
	timing.Mean = totals[0] / totals[1]
	timing.Slowest /= float64(timing.Calls)
	timing.Median, timing.Clock = samples.Quantile(0.5), t.clockCost
	if each && t.Tail {
		timing.Tail = samples.Tail()
	}
	return timing, nil
}
