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
	hosts       []string // that share the ranks equally; nil for this host alone

	bound   bool // each rank to a core
	tcp     bool // each rank on a host of its own, over loopback
	encrypt bool // what we send between hosts; no MPI does
	crowded bool // all ranks on crowdedCPUs CPUs
	busy    bool // beside a process that never waits
	// againstSelf makes the rival our own library, launched as in the bound setting.
	againstSelf bool
	// wholeLaunch times the launcher from start to end, with no case to run.
	wholeLaunch bool
	// slow launches take seconds, and their samples are not parted by state, so
	// they are made in a third of the rounds.
	slow bool

	// patience multiplies the time budget, where calls wait for the scheduler.
	patience time.Duration
	rows     []row
}

const crowdedCPUs = 2

// timesLine says whether the ranks are a pair on this machine, which may be near or far.
func (s setting) timesLine() bool { return s.ranks == 2 && (s.hosts == nil || s.crowded) }

// networked says whether some ranks talk over TCP.
func (s setting) networked() bool { return s.tcp || s.hosts != nil }

// row is one case of the comparison.
type row struct{ spec.Case }

// hasTwin says whether MPI has an equivalent call.
func (r row) hasTwin() bool { return r.Op != "latencyvalue" }

const (
	kib = spec.KiB
	mib = spec.MiB
)

var (
	latency    = spec.Case{Op: "latency"}
	barrier    = spec.Case{Op: "barrier"}
	allreduce  = spec.Case{Op: "allreduce"}
	iallreduce = spec.Case{Op: "iallreduce"}
	put        = spec.Case{Op: "put"}
	get        = spec.Case{Op: "get"}
	add        = spec.Case{Op: "add"}
	split      = spec.Case{Op: "split"}
)

func rewritten(c spec.Case) spec.Case {
	c.Rewrite, c.Lockstep = true, true
	return c
}

// pattern is a call as programs make it: on new data, and with a root that moves on.
func pattern(op string) spec.Case {
	rooted := slices.Contains([]string{"bcast", "bcastvalue", "reduce", "gather", "scatter"}, op)
	return rewritten(spec.Case{Op: op, Rotate: rooted})
}

// batched suits crowded ranks, where a barrier before each call would hide the
// waits for a CPU. The rewrite is then timed with the call.
func batched(c spec.Case) spec.Case {
	c.Lockstep = false
	return c
}

func rows(c spec.Case, sizes ...int) []row {
	var rows []row
	for _, c.Bytes = range sizes {
		rows = append(rows, row{c})
	}
	return rows
}

var localSettings = []setting{
	{name: "bound", title: "2 ranks, bound to cores", ranks: 2, bound: true, patience: 1, rows: slices.Concat(
		rows(latency, 8),
		rows(latency, kib, 4*kib, 6*kib, 16*kib, 64*kib),
		rows(latency, mib),
		rows(rewritten(latency), mib, 3*mib, 4*mib),
		rows(barrier, 0),
		rows(allreduce, 8),
		rows(rewritten(allreduce), kib, 6*kib, 16*kib, 64*kib),
		rows(rewritten(allreduce), mib),
		rows(rewritten(spec.Case{Op: "allreduce", Alloc: true}), mib),
		rows(rewritten(allreduce), 16*mib, 20*mib, 128*mib),
		rows(rewritten(spec.Case{Op: "bcast", Rotate: true}), mib),
		rows(rewritten(spec.Case{Op: "allgather"}), 64*kib),
		rows(rewritten(spec.Case{Op: "alltoall"}), 64*kib),
		rows(pattern("bw"), 8, 64*kib),
		rows(pattern("halo"), kib, 256*kib),
		rows(pattern("facefast"), 32*32*8, 128*128*8),
		rows(pattern("faceslow"), 32*32*8, 128*128*8),
		rows(pattern("sendrecv"), 8, 256*kib),
		rows(pattern("wildcard"), 8, 64*kib),
		rows(pattern("bcast"), 8),
		rows(pattern("reduce"), 8, mib),
		rows(pattern("inplace"), kib, mib),
		rows(pattern("gather"), 64, 256*kib),
		rows(pattern("scatter"), 64, 256*kib),
		rows(pattern("allgatherv"), 64, 256*kib),
		rows(pattern("alltoallv"), 64, 256*kib),
		rows(pattern("reducescatter"), 64, 256*kib),
		rows(iallreduce, 8),
		rows(rewritten(iallreduce), kib, 16*kib, mib, 16*mib),
		rows(put, 8),
		rows(get, 8),
		rows(add, 8),
		rows(split, 0),
		rows(pattern("allreducevalue"), 8),
		rows(pattern("bcastvalue"), 8),
		rows(pattern("latencyvalue"), 16),
	)},
	{name: "crowded", title: "8 ranks on 2 cores", ranks: 8, crowded: true, patience: 4, rows: slices.Concat(
		rows(barrier, 0),
		rows(allreduce, 8, mib),
		rows(spec.Case{Op: "bcast"}, mib),
	)},
	{name: "crowded32", title: "32 ranks on 2 cores", ranks: 32, crowded: true, slow: true, patience: 4, rows: slices.Concat(
		rows(batched(pattern("halo")), kib),
		rows(batched(pattern("allreducevalue")), 8),
		rows(batched(pattern("reduce")), 64*kib),
		rows(batched(pattern("gather")), kib),
		rows(batched(pattern("alltoallv")), kib),
		rows(split, 0),
	)},
	{name: "busy", title: "8 ranks and a busy process on 2 cores", ranks: 8, crowded: true, busy: true, slow: true, patience: 12,
		rows: rows(allreduce, 8)},
	{name: "tcp", title: "2 hosts over loopback TCP", ranks: 2, bound: true, tcp: true, patience: 1, rows: slices.Concat(
		rows(latency, 8, mib),
		rows(allreduce, 8, 16*kib, mib, 16*mib),
		rows(iallreduce, 8, 16*kib, mib, 16*mib),
		rows(put, 8, mib),
		rows(get, 8, mib),
		rows(add, 8),
	)},
	{name: "start", title: "64 ranks on 2 cores", ranks: 64, crowded: true, wholeLaunch: true, slow: true,
		rows: rows(spec.Case{Op: "launch"}, 0)},
	{name: "unbound", title: "2 ranks with no flags, against our own bound ranks", ranks: 2, againstSelf: true, patience: 1, rows: slices.Concat(
		rows(latency, 8, 64*kib, mib),
		rows(barrier, 0),
		rows(allreduce, 8),
		rows(rewritten(allreduce), mib),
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
