package compare

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/shmcomm/shmcomm/internal/launch/bench/output"
	"github.com/shmcomm/shmcomm/internal/launch/bench/plot"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

type report struct {
	Machine output.Machine `json:"machine"`
	Rounds  int            `json:"rounds"`
	// CacheLine is the machine's floor before each round. On a virtual machine it
	// can change severalfold, when the host moves the CPUs.
	CacheLine  []float64 `json:"cacheline_ns"`
	Contenders []string  `json:"contenders"` // ours first
	Rows       []*result `json:"rows"`
}

// result is one row. Times are nanoseconds, by contender.
type result struct {
	Name     string               `json:"name"`
	Rounds   map[string][]float64 `json:"rounds_ns"`
	Medians  map[string]float64   `json:"median_ns"`
	Target   float64              `json:"target"`
	*Verdict                      // nil if no rival took part

	group, label string
}

// Verdict sets our median against the fastest rival's.
type Verdict struct {
	Fastest string  `json:"fastest_rival"`
	Ratio   float64 `json:"ratio"`
	// Quartiles, of the ratios to that rival round by round, show the noise.
	Quartiles [2]float64 `json:"ratio_quartiles"`
	Met       bool       `json:"met"`
}

func newReport(rounds int, contenders []contender) *report {
	r := &report{Machine: output.ThisMachine(), Rounds: rounds}
	for _, c := range contenders {
		r.Contenders = append(r.Contenders, c.name)
	}
	return r
}

// add records one launch: a figure for each of the setting's rows.
func (r *report) add(s setting, contender string, figures []float64) {
	for i, row := range s.rows {
		at := slices.IndexFunc(r.Rows, func(known *result) bool { return known.Name == s.rowName(row) })
		if at < 0 {
			at = len(r.Rows)
			r.Rows = append(r.Rows, &result{
				Name: s.rowName(row), Target: row.target, group: s.title, label: strings.Join(row.words(), " "),
				Rounds: map[string][]float64{}, Medians: map[string]float64{},
			})
		}
		r.Rows[at].Rounds[contender] = append(r.Rows[at].Rounds[contender], figures[i])
	}
}

// judge fills in medians and verdicts, and drops the contenders that never ran.
func (r *report) judge() {
	r.Contenders = slices.DeleteFunc(r.Contenders, func(name string) bool {
		return !slices.ContainsFunc(r.Rows, func(row *result) bool { return row.Rounds[name] != nil })
	})
	for _, row := range r.Rows {
		fastest := ""
		for _, name := range r.Contenders {
			if row.Rounds[name] == nil {
				continue
			}
			row.Medians[name] = spec.Median(row.Rounds[name])
			if name != ourName && (fastest == "" || row.Medians[name] < row.Medians[fastest]) {
				fastest = name
			}
		}
		if fastest == "" {
			continue
		}
		var ratios []float64
		for round, figure := range row.Rounds[ourName] {
			ratios = append(ratios, figure/row.Rounds[fastest][round])
		}
		ratio := row.Medians[ourName] / row.Medians[fastest]
		row.Verdict = &Verdict{fastest, ratio, [2]float64{spec.Quantile(ratios, 0.25), spec.Quantile(ratios, 0.75)}, ratio <= row.Target}
	}
}

var formats = []output.Format[*report]{
	{Name: "table", Extension: ".txt", Write: func(w *bytes.Buffer, r *report) {
		r.table().WriteText(w)
		r.writeSummary(w)
	}},
	{Name: "markdown", Extension: ".md", Write: func(w *bytes.Buffer, r *report) {
		r.table().WriteMarkdown(w)
		r.writeSummary(w)
	}},
	{Name: "json", Extension: ".json", Write: output.WriteJSON[*report]},
	{Name: "svg", Extension: ".svg", Write: writeSVG},
}

func (r *report) table() output.Table {
	table := output.Table{slices.Concat([]string{"row"}, r.Contenders, []string{"ratio", "quartiles", "target", "met"})}
	for _, row := range r.Rows {
		cells := []string{row.Name}
		for _, name := range r.Contenders {
			cell := "-"
			if median, ok := row.Medians[name]; ok {
				cell = spec.FormatTime(median)
			}
			cells = append(cells, cell)
		}
		ratio, quartiles, met := "-", "-", "-"
		if v := row.Verdict; v != nil {
			ratio, met = plot.FormatRatio(v.Ratio), "NO"
			quartiles = plot.FormatRatio(v.Quartiles[0]) + "-" + plot.FormatRatio(v.Quartiles[1])
			if v.Met {
				met = "yes"
			}
		}
		table = append(table, append(cells, ratio, quartiles, fmt.Sprintf("%.1f", row.Target), met))
	}
	return table
}

func (r *report) writeSummary(w *bytes.Buffer) {
	judged, met := 0, 0
	for _, row := range r.Rows {
		if row.Verdict != nil {
			judged++
			if row.Met {
				met++
			}
		}
	}
	fmt.Fprintf(w, "\nTargets met: %d of %d. The ratio is our time over the fastest rival's.\n%s.\n", met, judged, r.conditions())
	fmt.Fprintf(w, "Before each round, a cache line took %s to %s one way (median %s).\n", spec.FormatTime(slices.Min(r.CacheLine)),
		spec.FormatTime(slices.Max(r.CacheLine)), spec.FormatTime(spec.Median(r.CacheLine)))
}

func (r *report) conditions() string {
	return fmt.Sprintf("Medians of %d rounds on %v", r.Rounds, r.Machine)
}

func writeSVG(w *bytes.Buffer, r *report) {
	var bars []plot.Bar
	for _, row := range r.Rows {
		if row.Verdict != nil {
			bars = append(bars, plot.Bar{
				Group: row.group, Label: row.label, Ratio: row.Ratio, Target: row.Target,
				Detail: spec.FormatTime(row.Medians[ourName]) + " vs " + spec.FormatTime(row.Medians[row.Fastest]),
			})
		}
	}
	peers := slices.DeleteFunc(slices.Clone(r.Contenders), func(name string) bool { return strings.HasPrefix(name, ourName) })
	subtitle := r.conditions()
	if len(peers) > 0 {
		subtitle += "; against " + strings.Join(peers, ", ")
	}
	plot.Ratios(w, "shmcomm's time over the fastest MPI's: shorter is better", subtitle, bars)
}
