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
	Machine output.Machine `json:"machine"`
	Rounds  int            `json:"rounds"`
	// CacheLine is the machine's floor before each round. On a virtual machine it
	// can change severalfold, when the host moves the CPUs.
	CacheLine  []float64 `json:"cacheline_ns"`
	Boundary   float64   `json:"far_above_ns,omitempty"` // zero if the machine showed one state
	Dropped    int       `json:"dropped_samples"`        // since the state changed under them
	Contenders []string  `json:"contenders"`             // ours first
	Rows       []*result `json:"rows"`
	Summary    *summary  `json:"summary,omitempty"` // nil if no MPI was compared with
	// Encryption says what the rows over TCP compare, if there are any.
	Encryption string `json:"encryption,omitempty"`

	series []*series
}

// series is all that was measured for one row.
type series struct {
	name, label string
	setting     setting
	samples     map[string][]sample // by contender
}

// result is one line: a row in one state. Times are nanoseconds, by contender.
type result struct {
	Name      string               `json:"name"`
	State     state                `json:"state,omitempty"`
	Encrypted bool                 `json:"encrypted"` // on our side only
	Rounds    map[string][]float64 `json:"rounds_ns"`
	Medians   map[string]float64   `json:"median_ns"` // empty if no state had enough samples
	Target    float64              `json:"target"`    // always 1; readers of the JSON rely on the field
	*Verdict                       // nil if no rival took part

	of *series
}

// Verdict sets our median against the fastest rival's.
type Verdict struct {
	Fastest string  `json:"fastest_rival"`
	Ratio   float64 `json:"ratio"`
	// Quartiles are our lower quartile over that rival's upper, and our upper over its
	// lower. A median lies between its quartiles, so the ratio lies between these.
	Quartiles [2]float64 `json:"ratio_quartiles"`
	Met       bool       `json:"met"` // the line is not lost
}

// summary covers the lines whose rival is an MPI.
type summary struct {
	Rows          int     `json:"rows"`
	GeometricMean float64 `json:"geometric_mean"`
	Lost          int     `json:"lost"`
	Worst         string  `json:"worst_row"`
	WorstRatio    float64 `json:"worst_ratio"`
}

func newReport(rounds int, contenders []contender) *report {
	r := &report{Machine: output.ThisMachine(), Rounds: rounds}
	for _, c := range contenders {
		r.Contenders = append(r.Contenders, c.name)
	}
	return r
}

// add records one launch: a sample for each of the entrant's rows.
func (r *report) add(s setting, e entrant, samples []sample) {
	if _, note := s.mark(); note != "" {
		r.Encryption = note
	}
	for i, row := range e.rows {
		at := slices.IndexFunc(r.series, func(known *series) bool { return known.name == s.rowName(row) })
		if at < 0 {
			at = len(r.series)
			r.series = append(r.series, &series{s.rowName(row), strings.Join(row.words(), " "), s, map[string][]sample{}})
		}
		r.series[at].samples[e.name] = append(r.series[at].samples[e.name], samples[i])
	}
}

// judge turns all samples so far into lines, and drops the contenders that never ran.
func (r *report) judge() {
	r.Contenders = slices.DeleteFunc(r.Contenders, func(name string) bool {
		return !slices.ContainsFunc(r.series, func(s *series) bool { return s.samples[name] != nil })
	})
	r.Boundary, r.Rows, r.Dropped = boundary(r.readings()), nil, 0
	for _, s := range r.series {
		lines, figures := len(r.Rows), r.byState(s)
		for _, state := range []state{anywhere, near, far} {
			if line := (&result{Name: s.name, Encrypted: s.setting.encrypt, State: state, Rounds: figures[state], Target: 1, of: s}); r.fill(line) {
				r.Rows = append(r.Rows, line)
			}
		}
		if len(r.Rows) == lines { // a row never vanishes
			r.Rows = append(r.Rows, &result{Name: s.name, Encrypted: s.setting.encrypt, Rounds: map[string][]float64{}, Medians: map[string]float64{}, Target: 1, of: s})
		}
	}
	r.Summary = summarize(r.Rows)
}

// unsettled names the rows that have too few samples in every state.
func (r *report) unsettled() map[string]bool {
	names := map[string]bool{}
	for _, line := range r.Rows {
		if len(line.Medians) == 0 {
			names[line.Name] = true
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
			if state, steady := each.state(r.Boundary); steady {
				figures[state][name] = append(figures[state][name], each.figure)
			} else {
				r.Dropped++
			}
		}
	}
	return figures
}

// fill works out a line's medians and verdict, and reports whether it can be shown.
// It cannot if a rival that may be the fastest lacks samples: that would flatter us.
func (r *report) fill(line *result) bool {
	line.Medians = map[string]float64{}
	fastest, least := "", math.Inf(1)
	for _, name := range r.Contenders {
		if line.of.samples[name] == nil {
			continue
		}
		figures := line.Rounds[name]
		if len(figures) == 0 {
			return false
		}
		median := spec.Median(figures)
		if len(figures) >= min(minSamples, r.Rounds) {
			line.Medians[name] = median
		}
		if name != ourName && median < least {
			fastest, least = name, median
		}
	}
	if _, shown := line.Medians[ourName]; !shown || fastest == "" {
		return shown
	}
	line.Verdict = newVerdict(line.Rounds[ourName], fastest, line.Rounds[fastest])
	_, shown := line.Medians[fastest]
	return shown
}

func newVerdict(ours []float64, rival string, theirs []float64) *Verdict {
	at := func(q float64) float64 { return spec.Quantile(ours, q) / spec.Quantile(theirs, 1-q) }
	return &Verdict{Fastest: rival, Ratio: at(0.5), Quartiles: [2]float64{at(0.25), at(0.75)}, Met: at(0.5) <= 1}
}

func summarize(lines []*result) *summary {
	s, logs := new(summary), 0.0
	for _, line := range lines {
		if line.Verdict == nil || isOurs(line.Fastest) {
			continue
		}
		s.Rows++
		logs += math.Log(line.Ratio)
		if !line.Met {
			s.Lost++
		}
		if line.Ratio > s.WorstRatio {
			s.Worst, s.WorstRatio = line.title(), line.Ratio
		}
	}
	if s.Rows == 0 {
		return nil
	}
	s.GeometricMean = math.Exp(logs / float64(s.Rows))
	return s
}

// title is the row's name, and its state and its setting's mark if it has them.
func (line *result) title() string {
	mark, _ := line.of.setting.mark()
	return strings.Join(strings.Fields(line.Name+" "+string(line.State)+" "+mark), " ")
}
