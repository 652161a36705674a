package compare

import (
	"math"
	"slices"
	"strings"

	"github.com/shmcomm/shmcomm/internal/launch/bench/output"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

// minSamples is how many a contender needs to be shown on a line, unless there are fewer rounds.
const minSamples = 3

type report struct {
	machine output.Machine
	seed    uint64
	rounds  int
	// cacheLine is the machine's floor before each round. On a virtual machine it
	// can change severalfold, when the host moves the CPUs.
	cacheLine  []float64
	contenders []string // ours first
	series     []*series

	// What judge makes of the series.
	boundary float64 // between near and far; zero if the machine showed one state
	dropped  int     // samples, since the state changed under them
	lines    []*result
}

// series is all that was measured for one row.
type series struct {
	row
	name    string
	setting setting
	samples map[string][]sample // by contender
}

// result is one line: a row in one state.
type result struct {
	*series
	state    state
	medians  map[string]float64 // nanoseconds, by contender; empty if no state had enough samples
	*verdict                    // nil if no rival took part
}

// verdict sets our median against the fastest rival's.
type verdict struct {
	fastest string
	ratio   float64
	// quartiles are our lower quartile over that rival's upper, and our upper over its
	// lower. A median lies between its quartiles, so the ratio lies between these.
	quartiles [2]float64
}

func newReport(seed uint64, rounds int, contenders []contender) *report {
	r := &report{machine: output.ThisMachine(), seed: seed, rounds: rounds}
	for _, c := range contenders {
		r.contenders = append(r.contenders, c.name)
	}
	return r
}

// add records one launch: a sample for each of the setting's rows.
func (r *report) add(s setting, name string, samples []sample) {
	for i, row := range s.rows {
		at := slices.IndexFunc(r.series, func(known *series) bool { return known.name == s.rowName(row) })
		if at < 0 {
			at = len(r.series)
			r.series = append(r.series, &series{row, s.rowName(row), s, map[string][]sample{}})
		}
		r.series[at].samples[name] = append(r.series[at].samples[name], samples[i])
	}
}

// judge turns all samples so far into lines, and drops the contenders that never ran.
func (r *report) judge() {
	r.contenders = slices.DeleteFunc(r.contenders, func(name string) bool {
		return !slices.ContainsFunc(r.series, func(s *series) bool { return s.samples[name] != nil })
	})
	r.boundary, r.lines, r.dropped = boundary(r.readings()), nil, 0
	for _, s := range r.series {
		lines, figures := len(r.lines), r.byState(s)
		for _, state := range []state{anywhere, near, far} {
			if line := (&result{series: s, state: state}); r.fill(line, figures[state]) {
				r.lines = append(r.lines, line)
			}
		}
		if len(r.lines) == lines { // a row never vanishes
			r.lines = append(r.lines, &result{series: s})
		}
	}
}

// unsettled names the rows that have too few samples in every state.
func (r *report) unsettled() map[string]bool {
	names := map[string]bool{}
	for _, line := range r.lines {
		if len(line.medians) == 0 {
			names[line.name] = true
		}
	}
	return names
}

func (r *report) readings() []float64 {
	var readings []float64
	for _, s := range r.series {
		for _, samples := range s.samples {
			for _, each := range samples {
				if each.before > 0 && each.after > 0 {
					readings = append(readings, each.before, each.after)
				}
			}
		}
	}
	return readings
}

// byState sorts a row's figures by state and contender, and counts those it drops.
func (r *report) byState(s *series) map[state]map[string][]float64 {
	figures := map[state]map[string][]float64{anywhere: {}, near: {}, far: {}}
	for name, samples := range s.samples {
		for _, each := range samples {
			if state, steady := each.state(r.boundary); steady {
				figures[state][name] = append(figures[state][name], each.figure)
			} else {
				r.dropped++
			}
		}
	}
	return figures
}

// fill works out a line's medians and verdict, and reports whether it can be shown.
// It cannot if a rival that may be the fastest lacks samples: that would flatter us.
func (r *report) fill(line *result, byName map[string][]float64) bool {
	line.medians = map[string]float64{}
	fastest, least := "", math.Inf(1)
	for _, name := range r.contenders {
		if line.samples[name] == nil {
			continue
		}
		figures := byName[name]
		if len(figures) == 0 {
			return false
		}
		median := spec.Median(figures)
		if len(figures) >= min(minSamples, r.rounds) {
			line.medians[name] = median
		}
		if name != ourName && median < least {
			fastest, least = name, median
		}
	}
	if _, shown := line.medians[ourName]; !shown || fastest == "" {
		return shown
	}
	line.verdict = newVerdict(byName[ourName], fastest, byName[fastest])
	_, shown := line.medians[fastest]
	return shown
}

func newVerdict(ours []float64, rival string, theirs []float64) *verdict {
	at := func(q float64) float64 { return spec.Quantile(ours, q) / spec.Quantile(theirs, 1-q) }
	return &verdict{fastest: rival, ratio: at(0.5), quartiles: [2]float64{at(0.25), at(0.75)}}
}

// title is the row's name, and its state if it has one.
func (line *result) title() string { return strings.TrimSpace(line.name + " " + string(line.state)) }
