package cores

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"

	"github.com/shmcomm/shmcomm/internal/launch/bench/output"
	"github.com/shmcomm/shmcomm/internal/launch/bench/plot"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

type report struct {
	Machine output.Machine `json:"machine"`
	Busy    output.Busy    `json:"busy_cpus"`
	CPUs    []cpu          `json:"cpus"`
	Pairs   []pair         `json:"pairs"` // in the order of task.pairs
}

// pair has times in nanoseconds, one way.
type pair struct {
	A        int     `json:"cpu_a"`
	B        int     `json:"cpu_b"`
	Relation string  `json:"relation"`
	Line     float64 `json:"line_ns"`
	Message  float64 `json:"message_ns"`
	Mixed    bool    `json:"mixed"` // its readings of the line were both near and far
}

// A quantity is one of the two things timed.
type quantity struct {
	name string
	of   func(pair) float64
}

var quantities = []quantity{
	{"cache line", func(p pair) float64 { return p.Line }},
	{"8 B message", func(p pair) float64 { return p.Message }},
}

func (r *report) numbers() (numbers []int) {
	for _, c := range r.CPUs {
		numbers = append(numbers, c.Number)
	}
	return numbers
}

// fill takes a timing for each of task.pairs.
func (r *report) fill(timings []spec.Timing) {
	for i, a := range r.CPUs {
		for _, b := range r.CPUs[:i] {
			t := timings[len(r.Pairs)]
			r.Pairs = append(r.Pairs, pair{a.Number, b.Number, a.relation(b), t.LineLeast, t.Median, spec.NearAndFar(t.LineLeast, t.LineMost)})
		}
	}
	first, again := timings[0], timings[len(r.Pairs)]
	r.Pairs[0].Mixed = spec.NearAndFar(min(first.LineLeast, again.LineLeast), max(first.LineMost, again.LineMost))
}

// triangle has a row for each CPU, of its times to those before it.
func (r *report) triangle(q quantity) [][]float64 {
	rows, pairs := make([][]float64, len(r.CPUs)), r.Pairs
	for i := range rows {
		for _, p := range pairs[:i] {
			rows[i] = append(rows[i], q.of(p))
		}
		pairs = pairs[i:]
	}
	return rows
}

func (r *report) warnings() []string {
	warnings := r.Busy.Warnings()
	if mixed := r.where(func(p pair) bool { return p.Mixed }); len(mixed) > 0 {
		warnings = append(warnings, fmt.Sprintf("Near and far were mixed: a cache line's time changed twofold for %d of %d pairs. These CPUs may be virtual, and move.", len(mixed), len(r.Pairs)))
	}
	return warnings
}

func (r *report) where(holds func(pair) bool) []pair {
	return slices.DeleteFunc(slices.Clone(r.Pairs), func(p pair) bool { return !holds(p) })
}

var formats = []output.Format[*report]{
	{Name: "table", Extension: ".txt", Write: writeTables},
	{Name: "csv", Extension: ".csv", Write: writeCSV},
	{Name: "json", Extension: ".json", Write: output.WriteJSON[*report]},
	{Name: "svg", Extension: ".svg", Write: writeSVG},
}

// writeTables ends with the summary, which so stays on the screen.
func writeTables(w *bytes.Buffer, r *report) {
	fmt.Fprintln(w, r.Machine)
	for _, q := range quantities {
		r.writeTriangle(w, q)
	}
	fmt.Fprintln(w, "\nmedian ns one way (least to most)")
	r.summary().WriteText(w)
	for _, warning := range r.warnings() {
		fmt.Fprintf(w, "\n%s\n", warning)
	}
}

// writeTriangle cuts it into strips that fit a terminal.
func (r *report) writeTriangle(w *bytes.Buffer, q quantity) {
	const columns = 16
	rows := r.triangle(q)
	for first := 0; first < len(rows)-1; first += columns {
		end := min(first+columns, len(rows)-1)
		table := output.Table{{"CPU"}}
		for _, c := range r.CPUs[first:end] {
			table[0] = append(table[0], strconv.Itoa(c.Number))
		}
		for i := first + 1; i < len(rows); i++ {
			cells := []string{strconv.Itoa(r.CPUs[i].Number)}
			for _, ns := range rows[i][first:min(i, end)] {
				cells = append(cells, fmt.Sprintf("%.0f", ns))
			}
			table = append(table, cells)
		}
		fmt.Fprintf(w, "\n%s, ns one way\n", q.name)
		table.WriteText(w)
	}
}

// summary has a row for each relation that some pair has.
func (r *report) summary() output.Table {
	table := output.Table{{"CPUs on", "pairs", quantities[0].name, quantities[1].name}}
	for _, relation := range relations {
		pairs := r.where(func(p pair) bool { return p.Relation == relation })
		if len(pairs) == 0 {
			continue
		}
		cells := []string{relation, strconv.Itoa(len(pairs))}
		for _, q := range quantities {
			var times []float64
			for _, p := range pairs {
				times = append(times, q.of(p))
			}
			cells = append(cells, fmt.Sprintf("%.0f (%.0f to %.0f)", spec.Median(times), slices.Min(times), slices.Max(times)))
		}
		table = append(table, cells)
	}
	return table
}

func writeCSV(w *bytes.Buffer, r *report) {
	records := [][]string{{"cpu_a", "cpu_b", "relation", "mixed", "line_ns", "message_ns", "busy_cpus"}}
	for _, p := range r.Pairs {
		record := []string{strconv.Itoa(p.A), strconv.Itoa(p.B), p.Relation, strconv.FormatBool(p.Mixed)}
		records = append(records, append(record, output.Fields(p.Line, p.Message, float64(r.Busy))...))
	}
	csv.NewWriter(w).WriteAll(records) // a buffer takes every write
}

func writeSVG(w *bytes.Buffer, r *report) {
	var axis []plot.CPU
	for _, c := range r.CPUs {
		axis = append(axis, plot.CPU{Number: c.Number, Cache: c.L3, Socket: c.Socket})
	}
	var maps []plot.HeatMap
	for i, q := range quantities {
		m := plot.HeatMap{Name: q.name + ", ns one way", Times: r.triangle(q)}
		for _, row := range r.summary()[1:] {
			m.Facts = append(m.Facts, [2]string{row[0], row[2+i]})
		}
		maps = append(maps, m)
	}
	plot.HeatMaps(w, "Latency between CPUs", r.Machine.String(), axis, maps, r.warnings())
}
