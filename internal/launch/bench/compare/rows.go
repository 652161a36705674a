package compare

import (
	"slices"
	"strings"
	"time"

	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

// setting is a way to launch. All its rows are measured in one launch.
type setting struct {
	name, title string
	ranks       int

	bound   bool // each rank to a core
	tcp     bool // each rank on a host of its own, over loopback
	crowded bool // all ranks on two CPUs
	busy    bool // beside a process that never waits
	// againstSelf makes the rival our own library, launched as in the bound setting.
	againstSelf bool
	// wholeLaunch times the launcher from start to end, with no case to run.
	wholeLaunch bool

	// patience multiplies the time budget, where calls wait for the scheduler.
	patience time.Duration
	rows     []row
}

// row is one line of the comparison.
type row struct {
	spec.Case
	target float64 // for our time over the fastest rival's
}

const (
	kib = spec.KiB
	mib = spec.MiB
)

var (
	latency   = spec.Case{Op: "latency"}
	barrier   = spec.Case{Op: "barrier"}
	allreduce = spec.Case{Op: "allreduce"}
)

func rewritten(c spec.Case) spec.Case {
	c.Rewrite, c.Lockstep = true, true
	return c
}

func rows(c spec.Case, target float64, sizes ...int) []row {
	var rows []row
	for _, c.Bytes = range sizes {
		rows = append(rows, row{c, target})
	}
	return rows
}

var settings = []setting{
	{name: "bound", title: "2 ranks, bound to cores", ranks: 2, bound: true, patience: 1, rows: slices.Concat(
		rows(latency, 0.9, 8),
		rows(latency, 1.0, kib, 4*kib, 6*kib, 16*kib, 64*kib),
		rows(latency, 0.7, mib),
		rows(rewritten(latency), 0.8, mib, 3*mib, 4*mib),
		rows(barrier, 0.6, 0),
		rows(allreduce, 0.6, 8),
		rows(rewritten(allreduce), 0.8, kib, 6*kib, 16*kib, 64*kib),
		rows(rewritten(allreduce), 0.6, mib),
		rows(rewritten(spec.Case{Op: "allreduce", Alloc: true}), 0.5, mib),
		rows(rewritten(allreduce), 0.8, 16*mib, 20*mib, 128*mib),
		rows(rewritten(spec.Case{Op: "bcast", Rotate: true}), 0.8, mib),
		rows(rewritten(spec.Case{Op: "allgather"}), 0.9, 64*kib),
		rows(rewritten(spec.Case{Op: "alltoall"}), 0.9, 64*kib),
	)},
	{name: "crowded", title: "8 ranks on 2 cores", ranks: 8, crowded: true, patience: 3, rows: slices.Concat(
		rows(barrier, 0.7, 0),
		rows(allreduce, 0.7, 8, mib),
		rows(spec.Case{Op: "bcast"}, 0.8, mib),
	)},
	{name: "busy", title: "8 ranks and a busy process on 2 cores", ranks: 8, crowded: true, busy: true, patience: 8,
		rows: rows(allreduce, 0.2, 8)},
	{name: "tcp", title: "2 hosts over loopback TCP", ranks: 2, bound: true, tcp: true, patience: 1, rows: slices.Concat(
		rows(latency, 1.0, 8, mib),
		rows(allreduce, 1.0, 8, mib),
	)},
	{name: "start", title: "64 ranks on 2 cores", ranks: 64, crowded: true, wholeLaunch: true,
		rows: rows(spec.Case{Op: "launch"}, 0.2, 0)},
	{name: "unbound", title: "2 ranks with no flags, against our own bound ranks", ranks: 2, againstSelf: true, patience: 1, rows: slices.Concat(
		rows(latency, 1.3, 8, 64*kib, mib),
		rows(barrier, 1.3, 0),
		rows(allreduce, 1.3, 8),
		rows(rewritten(allreduce), 1.3, mib),
	)},
}

// words describe a row: its operation, its size if it has one, and its options.
func (r row) words() []string {
	words := []string{r.Op}
	if r.Bytes > 0 {
		words = append(words, spec.FormatSize(r.Bytes))
	}
	if r.Rewrite {
		words = append(words, "rewritten")
	}
	if r.Rotate {
		words = append(words, "rotating")
	}
	if r.Alloc {
		words = append(words, "alloc")
	}
	return words
}

// rowName is what patterns are matched with, such as "bound/bcast/1MiB/rewritten/rotating".
func (s setting) rowName(r row) string {
	return s.name + "/" + strings.ReplaceAll(strings.Join(r.words(), "/"), " ", "")
}

// figure is what one round contributes to a row. Where ranks share CPUs, the
// stalls are the thing measured, and a median of short batches would drop them.
func (s setting) figure(t spec.Timing) float64 {
	if s.crowded {
		return t.Slowest
	}
	return t.Median
}
