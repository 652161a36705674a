package bench

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shmcomm/shmcomm/internal/launch/bench/output"
	"github.com/shmcomm/shmcomm/internal/launch/bench/plot"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

type report struct {
	Machine output.Machine `json:"machine"`
	Busy    output.Busy    `json:"busy_cpus"`
	Results []result       `json:"results"`
}

// series is what the results in one table, or on one curve, have in common.
type series struct {
	Benchmark string `json:"benchmark"`
	Ranks     int    `json:"ranks"` // 0 for the machine's floor
	Hosts     int    `json:"hosts"`
	Encrypted bool   `json:"encrypted"` // what went between hosts was under TLS
	Bound     bool   `json:"bound"`
	Mode      string `json:"mode"` // such as "rewrite+alloc"
}

type result struct {
	series
	Bytes int `json:"bytes"`
	spec.Timing
	// Both rates come from the median. A megabyte is 1e6 bytes.
	MBPerSecond float64 `json:"mb_per_s"`
	PerSecond   float64 `json:"per_s"`
	Distance    string  `json:"distance,omitempty"` // see markDistances
}

func modeOf(c spec.Case) string {
	var words []string
	for word, set := range map[string]bool{"lockstep": c.Lockstep, "rewrite": c.Rewrite, "check": c.CheckEach, "alloc": c.Alloc, "rotate": c.Rotate} {
		if set {
			words = append(words, word)
		}
	}
	slices.Sort(words)
	return strings.Join(words, "+")
}

func (r *report) add(s series, size int, timing spec.Timing) {
	added := result{series: s, Bytes: size, Timing: timing}
	if timing.Median > 0 { // a call may be too quick for the clock
		added.PerSecond = 1e9 / timing.Median
		added.MBPerSecond = added.PerSecond * float64(size) / 1e6
	}
	r.Results = append(r.Results, added)
}

// bySeries groups the results, each group in order of size.
func (r *report) bySeries() [][]result {
	var groups [][]result
	for _, res := range r.Results {
		at := slices.IndexFunc(groups, func(group []result) bool { return group[0].series == res.series })
		if at < 0 {
			at, groups = len(groups), append(groups, nil)
		}
		groups[at] = append(groups[at], res)
	}
	for _, group := range groups {
		slices.SortStableFunc(group, func(a, b result) int { return cmp.Compare(a.Bytes, b.Bytes) })
	}
	return groups
}

var formats = []output.Format[*report]{
	{Name: "table", Extension: ".txt", Write: writeTables},
	{Name: "csv", Extension: ".csv", Write: writeCSV},
	{Name: "json", Extension: ".json", Write: output.WriteJSON[*report]},
	{Name: "benchstat", Extension: ".bench", Write: writeBenchstat},
	{Name: "svg", Extension: ".svg", Write: writeSVG},
}

func (s series) heading() string {
	switch s.Benchmark {
	case cacheLine:
		return "floor: a cache line one way, between two bound threads"
	case memcpy:
		return "floor: one thread's memory copy"
	}
	heading := fmt.Sprintf("%s: %d ranks", s.Benchmark, s.Ranks)
	if s.Hosts > 1 {
		heading += fmt.Sprintf(" on %d hosts", s.Hosts)
	}
	heading += s.encryption()
	if s.Bound {
		heading += ", bound"
	}
	if s.Mode != "" {
		heading += ", " + s.Mode
	}
	return heading
}

// encryption ends a heading. It is empty where there is no network.
func (s series) encryption() string {
	switch {
	case s.Encrypted:
		return ", encrypted"
	case s.Hosts > 1:
		return ", in clear"
	}
	return ""
}

func writeCSV(w *bytes.Buffer, r *report) {
	records := [][]string{{"benchmark", "ranks", "hosts", "bound", "mode", "bytes", "calls", "median_ns", "mean_ns", "p99_ns", "mb_per_s", "per_s", "encrypted",
		"p999_ns", "max_ns", "clock_ns", "busy_cpus", "distance"}}
	for _, res := range r.Results {
		var record []string
		for _, field := range []any{res.Benchmark, res.Ranks, res.Hosts, res.Bound, res.Mode, res.Bytes, res.Calls} {
			record = append(record, fmt.Sprint(field))
		}
		records = append(records, slices.Concat(record,
			output.Fields(res.Median, res.Mean, res.P99, res.MBPerSecond, res.PerSecond), []string{strconv.FormatBool(res.Encrypted)},
			output.Fields(res.P999, res.Max, res.Clock, float64(r.Busy)), []string{res.Distance}))
	}
	csv.NewWriter(w).WriteAll(records) // a buffer takes every write
}

// writeBenchstat keeps the binding, the mode and encryption out of the names, so
// that two runs that differ in them can be compared.
func writeBenchstat(w *bytes.Buffer, r *report) {
	fmt.Fprintf(w, "goos: %s\ngoarch: %s\ncpu: %s\n", r.Machine.OS, r.Machine.Arch, r.Machine.CPU)
	for _, warning := range r.warnings() {
		fmt.Fprintln(w, warning) // benchstat passes over it
	}
	for i, res := range r.Results {
		if i == 0 || res.Encrypted != r.Results[i-1].Encrypted {
			fmt.Fprintf(w, "encrypted: %v\n", res.Encrypted)
		}
		fmt.Fprintf(w, "Benchmark%s%s", strings.ToUpper(res.Benchmark[:1]), res.Benchmark[1:])
		if res.Ranks > 0 {
			fmt.Fprintf(w, "/ranks=%d", res.Ranks)
		}
		fmt.Fprintf(w, "/bytes=%d\t%d\t%.2f ns/op", res.Bytes, res.Calls, res.Median)
		if res.MBPerSecond > 0 {
			fmt.Fprintf(w, "\t%.2f MB/s", res.MBPerSecond)
		}
		if res.P99 > 0 {
			fmt.Fprintf(w, "\t%.2f p99-ns/op", res.P99)
		}
		if res.P999 > 0 {
			fmt.Fprintf(w, "\t%.2f p99.9-ns/op", res.P999)
		}
		if res.Max > 0 {
			fmt.Fprintf(w, "\t%.2f max-ns/op", res.Max)
		}
		fmt.Fprintln(w)
	}
}

// curve has one point a size: the median of that size's repeats.
func curve(group []result) plot.Curve {
	c := plot.Curve{Name: group[0].Benchmark}
	if group[0].Ranks > 0 {
		c.Name += fmt.Sprintf(", %d ranks%s", group[0].Ranks, group[0].encryption())
	}
	var repeats []float64
	for i, res := range group {
		repeats = append(repeats, res.Median)
		if i+1 == len(group) || group[i+1].Bytes != res.Bytes {
			c.Points = append(c.Points, plot.Point{Bytes: res.Bytes, Nanos: spec.Median(repeats)})
			repeats = nil
		}
	}
	return c
}

// maxHistograms keeps the chart of many benchmarks to a page.
const maxHistograms = 4

func writeSVG(w *bytes.Buffer, r *report) {
	var curves []plot.Curve
	var histograms []plot.Histogram
	title := "Median time by size"
	for _, group := range r.bySeries() {
		curves = append(curves, curve(group))
		if smallest := group[0]; smallest.Histogram != nil && len(histograms) < maxHistograms {
			histograms = append(histograms, plot.Histogram{Name: smallest.heading() + ", " + spec.FormatSize(smallest.Bytes), Timing: smallest.Timing})
		}
	}
	if mode := r.Results[len(r.Results)-1].Mode; mode != "" {
		title += ", with " + mode
	}
	plot.Curves(w, title, r.Machine.String(), curves, histograms, append(r.method(), r.warnings()...))
}
