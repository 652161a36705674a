package bench

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/shmcomm/shmcomm/internal/launch/bench/output"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

func writeTables(w *bytes.Buffer, r *report) {
	fmt.Fprintln(w, r.Machine)
	floor := 0.0
	for _, group := range r.bySeries() {
		if group[0].Benchmark == cacheLine {
			floor = curve(group).Points[0].Nanos
		}
		fmt.Fprintf(w, "\n%s\n", group[0].heading())
		tableOf(group, floor).WriteText(w)
	}
	if notes := slices.Concat(r.method(), r.warnings()); len(notes) > 0 {
		fmt.Fprintf(w, "\n%s\n", strings.Join(notes, "\n"))
	}
}

// tableOf has only the columns that apply to the group. floor is a cache line's time, or zero.
func tableOf(group []result, floor float64) output.Table {
	table := make(output.Table, 1+len(group))
	column := func(heading string, cell func(result) string) {
		table[0] = append(table[0], heading)
		for i, res := range group {
			table[1+i] = append(table[1+i], cell(res))
		}
	}
	number := func(heading string, value func(result) float64) {
		column(heading, func(res result) string { return numberOrDash(value(res)) })
	}
	column("size", result.size)
	number("median µs", func(res result) float64 { return res.Median / 1e3 })
	number("mean µs", func(res result) float64 { return res.Mean / 1e3 })
	if group[0].Histogram != nil {
		number("p99 µs", func(res result) float64 { return res.P99 / 1e3 })
		number("p99.9 µs", func(res result) float64 { return res.P999 / 1e3 })
		number("max µs", func(res result) float64 { return res.Max / 1e3 })
		column("samples", func(res result) string { return fmt.Sprint(res.Calls) })
	}
	number("MB/s", func(res result) float64 { return res.MBPerSecond })
	number("per second", func(res result) float64 { return res.PerSecond })
	if group[0].Benchmark == "latency" && floor > 0 {
		number("× floor", func(res result) float64 { return res.Median / floor })
	}
	if group[0].Distance != "" {
		column("distance", func(res result) string { return res.Distance })
	}
	return table
}

func (res result) size() string {
	if res.Benchmark == cacheLine || res.Benchmark == "barrier" || res.Benchmark == "split" {
		return "-"
	}
	return spec.FormatSize(res.Bytes)
}

func numberOrDash(x float64) string {
	if x == 0 {
		return "-"
	}
	return spec.FormatNumber(x)
}
