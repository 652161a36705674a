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
	table := output.Table{slices.Concat([]string{"row"}, r.Contenders, []string{"ratio", "quartiles"})}
	for _, line := range r.Rows {
		cells := []string{line.title()}
		for _, name := range r.Contenders {
			cell := "-"
			if median, ok := line.Medians[name]; ok {
				cell = spec.FormatTime(median)
			}
			cells = append(cells, cell)
		}
		ratio, quartiles := "-", "-"
		if v := line.Verdict; v != nil {
			ratio = plot.FormatRatio(v.Ratio)
			quartiles = plot.FormatRatio(v.Quartiles[0]) + "-" + plot.FormatRatio(v.Quartiles[1])
		}
		table = append(table, append(cells, ratio, quartiles))
	}
	return table
}

func (r *report) writeSummary(w *bytes.Buffer) {
	fmt.Fprintln(w)
	if r.Summary != nil {
		fmt.Fprintf(w, "%v.\n", r.Summary)
	}
	if r.Encryption != "" {
		fmt.Fprintf(w, "%s.\n", r.Encryption)
	}
	fmt.Fprintf(w, "The ratio is our time over the fastest rival's.\n%s.\n", r.conditions())
	fmt.Fprintf(w, "Before each round, a cache line took %s to %s one way (median %s).\n", spec.FormatTime(slices.Min(r.CacheLine)),
		spec.FormatTime(slices.Max(r.CacheLine)), spec.FormatTime(spec.Median(r.CacheLine)))
	if r.Boundary > 0 {
		fmt.Fprintf(w, "Bound ranks are far when it takes over %s. Samples dropped for a change of state: %d.\n", spec.FormatTime(r.Boundary), r.Dropped)
	}
	if empty := len(r.unsettled()); empty > 0 {
		fmt.Fprintf(w, "Rows with too few samples in either state: %d. More -rounds would fill them.\n", empty)
	}
}

func (s *summary) String() string {
	return fmt.Sprintf("Against MPI: geometric mean %s, %d of %d rows lost, worst %s (%s)",
		plot.FormatRatio(s.GeometricMean), s.Lost, s.Rows, plot.FormatRatio(s.WorstRatio), s.Worst)
}

func (r *report) conditions() string {
	return fmt.Sprintf("Medians from %d rounds on %v", r.Rounds, r.Machine)
}

func writeSVG(w *bytes.Buffer, r *report) {
	var bars []plot.Bar
	for _, line := range r.Rows {
		if line.Verdict != nil {
			bars = append(bars, plot.Bar{
				Group: line.of.setting.heading(), Label: line.of.label, Panel: string(line.State), Second: line.State == far,
				Ratio: line.Ratio, Spread: line.Quartiles,
				Detail: spec.FormatTime(line.Medians[ourName]) + " vs " + spec.FormatTime(line.Medians[line.Fastest]),
			})
		}
	}
	subtitle, note := r.conditions(), ""
	if peers := slices.DeleteFunc(slices.Clone(r.Contenders), isOurs); len(peers) > 0 {
		subtitle += "; against " + strings.Join(peers, ", ")
	}
	if r.Summary != nil {
		note = r.Summary.String()
	}
	plot.Ratios(w, "shmcomm's time over the fastest MPI's: shorter is better", subtitle, note, bars)
}
