package hostmem

import (
	"sync/atomic"
	"time"
)

// A yield to a process that never waits loses a whole time slice, where a futex
// sleeper would have been woken ahead of it. So after slow yields on a CPU, the
// ranks there nap instead, for longer each time that it happens again.
//
// The job's own ranks must not count as such a process. Each notes when it gives
// the CPU away, and a yield is slow only if the CPU then stayed away from them
// all. One that finds that it has itself been computing lifts the ban.
const (
	// SlowYield is about the shortest time slice.
	SlowYield   = time.Millisecond
	shortestBan = 4 * time.Millisecond
	longestBan  = 512 * time.Millisecond

	cpuSlots = 256 // higher CPUs share them
)

// cpuWords hold times on the machine's monotonic clock. A race on them costs only speed.
type cpuWords struct {
	givenAway, banEnd, banLength atomic.Int64
	_                            [LineSize - 24]byte
}

// A CPU is what the ranks of a host know of yielding on one.
type CPU struct{ words *cpuWords }

// CPU takes the kernel's number.
func (h *Host) CPU(number int) CPU { return CPU{&h.block.cpus[uint(number)%cpuSlots]} }

// GiveAway is for a rank that is about to yield or sleep. It reports whether it may yield.
func (c CPU) GiveAway(now time.Duration) bool {
	c.words.givenAway.Store(int64(now))
	left := time.Duration(c.words.banEnd.Load()) - now
	return left <= 0 || left > 2*longestBan // a rank in another time namespace set it
}

// Regained is for a rank whose yield has returned.
func (c CPU) Regained(now time.Duration) {
	w := c.words
	began := time.Duration(w.givenAway.Load())
	if now-began < SlowYield {
		return
	}
	w.givenAway.Store(int64(now))
	var length time.Duration
	if began-time.Duration(w.banEnd.Load()) < 2*shortestBan {
		length = min(max(4*time.Duration(w.banLength.Load()), shortestBan), longestBan)
	}
	w.banLength.Store(int64(length))
	w.banEnd.Store(int64(now + length))
}

// LiftBan is for a rank whose own work may be what made yields slow.
func (c CPU) LiftBan() {
	c.words.banLength.Store(0)
	c.words.banEnd.Store(0)
}

// AddAsleep counts this rank as asleep, with 1, or as awake again, with -1. Once it has gone it stays counted.
func (h *Host) AddAsleep(delta int32) {
	if was := max(-delta, 0); h.Self.summary.idleness.CompareAndSwap(was, was+delta) {
		h.block.asleep.Add(delta)
	}
}

const idleForGood = 2

// countGone is for a rank that has left or died, perhaps in its sleep.
func (n *Neighbor) countGone() {
	if n.summary.idleness.Swap(idleForGood) == 0 {
		n.host.block.asleep.Add(1)
	}
}

// Awake is how many of the host's ranks may want a CPU.
func (h *Host) Awake() int { return len(h.Neighbors) - int(h.block.asleep.Load()) }
