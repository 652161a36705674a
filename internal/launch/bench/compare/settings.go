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
	// group names the line of the summary that its rows count in. What is not the
	// same call as an MPI's, or not on equal terms, must have a group to itself.
	group string
	ranks int
	hosts []string // that share the ranks equally; nil for this host alone

	bound   bool // each rank to a core
	tcp     bool // each rank on a host of its own, over loopback
	encrypt bool // what we send between hosts; no MPI does
	crowded bool // all ranks on crowdedCPUs CPUs
	busy    bool // beside a process that never waits
	alloc   bool // our buffers are from comm.Alloc, which MPI has nothing like
	// againstSelf makes the rival our own library, launched as in the bound setting.
	againstSelf bool
	// wholeLaunch times the launcher from start to end, with no case to run.
	wholeLaunch bool
	// slow launches take seconds, so they are made in a third of the rounds.
	slow bool

	// patience multiplies the time budget, where calls wait for the scheduler.
	patience time.Duration
	calls    []string
	buffer   int // the most that a rank's buffer holds at a drawn size
	rows     []row
}

const crowdedCPUs = 2

var localSettings = []setting{
	{name: "bound", title: "2 ranks, bound to cores", group: "Two ranks", ranks: 2, bound: true,
		patience: 1, buffer: 16 * spec.MiB, calls: slices.Concat(pairCalls, groupCalls, variants, oneSidedCalls)},
	{name: "crowded", title: "8 ranks on 2 cores", group: "Crowded ranks", ranks: 8, crowded: true, slow: true,
		patience: 3, buffer: 2 * spec.MiB, calls: groupCalls},
	{name: "crowded32", title: "32 ranks on 2 cores", group: "Crowded ranks", ranks: 32, crowded: true, slow: true,
		patience: 3, buffer: 256 * spec.KiB, calls: groupCalls},
	{name: "tcp", title: "2 hosts over loopback TCP", group: "Two ranks over loopback", ranks: 2, bound: true, tcp: true,
		patience: 1, buffer: 16 * spec.MiB, calls: slices.Concat(strings.Fields("latency allreduce iallreduce"), oneSidedCalls)},
	{name: "busy", title: "8 ranks and a busy process on 2 cores", group: "Beside a busy process", ranks: 8, crowded: true, busy: true, slow: true,
		patience: 24, calls: []string{"allreducevalue"}},
	{name: "alloc", title: "2 bound ranks, ours with buffers from comm.Alloc", group: "With comm.Alloc", ranks: 2, bound: true, alloc: true,
		patience: 1, buffer: 16 * spec.MiB, calls: strings.Fields("latency allreduce")},
	{name: "ghosts", title: "2 bound ranks, against MPI with a loop that packs", group: "Ghosts", ranks: 2, bound: true,
		patience: 1, buffer: 16 * spec.MiB, calls: strings.Fields("ghosts ghostsbyhand")},
	{name: "unbound", title: "2 ranks with no flags, against our own bound ranks", group: "Unbound against our bound ranks", ranks: 2, againstSelf: true,
		patience: 1, buffer: spec.MiB, calls: strings.Fields("latency barrier allreduce")},
	{name: "start", title: "64 ranks on 2 cores", group: "Start-up", ranks: 64, crowded: true, wholeLaunch: true, slow: true},
}

// timesLine says whether the ranks are a pair on this machine, which may be near or far.
func (s setting) timesLine() bool { return s.ranks == 2 && (s.hosts == nil || s.crowded) }

// networked says whether some ranks talk over TCP.
func (s setting) networked() bool { return s.tcp || s.hosts != nil }

// qualify adds who encrypts. No MPI does, so a row over TCP compares either our
// default with theirs, or like with like.
func (s setting) qualify(text string) string {
	switch {
	case s.encrypt:
		return text + " (shmcomm encrypted, MPI in clear)"
	case s.networked():
		return text + " (all in clear)"
	}
	return text
}

// figure is what one round contributes to a row. Where ranks share CPUs, the
// stalls are the thing measured, and a median of short batches would drop them.
func (s setting) figure(t spec.Timing) float64 {
	if s.crowded {
		return t.Slowest
	}
	return t.Median
}
