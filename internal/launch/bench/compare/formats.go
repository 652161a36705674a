package compare

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"

	"github.com/shmcomm/shmcomm/internal/launch/bench/output"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

var formats = []output.Format[*report]{
	{Name: "table", Extension: ".txt", Write: func(w *bytes.Buffer, r *report) {
		r.table().WriteText(w)
		r.writeSummary(w)
	}},
	{Name: "csv", Extension: ".csv", Write: writeCSV},
}

// cells gives each contender's median on a line, or blank where it has none.
func (r *report) cells(line *result, format func(float64) string, blank string) []string {
	cells := slices.Repeat([]string{blank}, len(r.contenders))
	for i, name := range r.contenders {
		if median, ok := line.medians[name]; ok {
			cells[i] = format(median)
		}
	}
	return cells
}

func (r *report) table() output.Table {
	table := output.Table{slices.Concat([]string{"row"}, r.contenders, []string{"ratio", "quartiles"})}
	for _, line := range r.lines {
		verdict := []string{"-", "-"}
		if v := line.verdict; v != nil {
			verdict = []string{formatRatio(v.ratio), formatRatio(v.quartiles[0]) + "-" + formatRatio(v.quartiles[1])}
		}
		table = append(table, slices.Concat([]string{line.title()}, r.cells(line, spec.FormatTime, "-"), verdict))
	}
	return table
}

func (r *report) writeSummary(w *bytes.Buffer) {
	fmt.Fprintln(w)
	for _, s := range summarize(r.lines) {
		fmt.Fprintf(w, "%v.\n", s)
	}
	fmt.Fprintf(w, "\nThe ratio is our time over the fastest rival's.\nMedians from -rounds %d with -seed %d, on %v.\n", r.rounds, r.seed, r.machine)
	fmt.Fprintf(w, "Before each round, a cache line took %s to %s one way (median %s).\n", spec.FormatTime(slices.Min(r.cacheLine)),
		spec.FormatTime(slices.Max(r.cacheLine)), spec.FormatTime(spec.Median(r.cacheLine)))
	if r.boundary > 0 {
		fmt.Fprintf(w, "Bound ranks are far when it takes over %s. Samples dropped for a change of state: %d.\n", spec.FormatTime(r.boundary), r.dropped)
	}
	if empty := len(r.unsettled()); empty > 0 {
		fmt.Fprintf(w, "Rows with too few samples in either state, and so in no mean: %d. More -rounds would fill them.\n", empty)
	}
}

func writeCSV(w *bytes.Buffer, r *report) {
	heading := []string{"seed", "setting", "call", "bytes", "state", "encrypted", "ratio", "ratio_low", "ratio_high", "fastest_rival"}
	for _, name := range r.contenders {
		heading = append(heading, name+"_ns")
	}
	records := [][]string{heading}
	for _, line := range r.lines {
		key := []string{strconv.FormatUint(r.seed, 10), line.setting.name, line.call, strconv.Itoa(line.bytes),
			string(line.state), strconv.FormatBool(line.setting.encrypt)}
		verdict := make([]string, 4)
		if v := line.verdict; v != nil {
			verdict = []string{spec.FormatNumber(v.ratio), spec.FormatNumber(v.quartiles[0]), spec.FormatNumber(v.quartiles[1]), v.fastest}
		}
		records = append(records, slices.Concat(key, verdict, r.cells(line, spec.FormatNumber, "")))
	}
	csv.NewWriter(w).WriteAll(records) // a buffer cannot fail
}
