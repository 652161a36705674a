package compare

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func TestPatternsPickRows(t *testing.T) {
	chosen, err := choose([]string{"^tcp/.*/8b", "launch"})
	var names []string
	for _, s := range chosen {
		for _, r := range s.rows {
			names = append(names, s.rowName(r))
		}
	}
	if want := []string{"tcp/latency/8B", "tcp/allreduce/8B", "start/launch"}; err != nil || !slices.Equal(names, want) {
		t.Errorf("got %q, %v; want %q", names, err, want)
	}
	for _, pattern := range []string{"(", "nothing"} {
		if _, err := choose([]string{"latency", pattern}); err == nil {
			t.Errorf("%q was accepted", pattern)
		}
	}
}

func TestEveryoneGoesFirstInTurn(t *testing.T) {
	entrants, order := []entrant{{name: "a"}, {name: "b"}, {name: "c"}}, ""
	for round := range 4 {
		for _, e := range inTurn(entrants, round) {
			order += e.name
		}
	}
	if want := "abc" + "bca" + "cab" + "abc"; order != want {
		t.Errorf("got %s, want %s", order, want)
	}
}

func TestRatioIsToTheFastestRivalOfEachRow(t *testing.T) {
	s := setting{name: "s", rows: rows(latency, 0.9, 8, kib)}
	r := newReport(3, []contender{{name: ourName}, {name: "a"}, {name: "b"}, {name: "absent"}})
	r.CacheLine = []float64{50, 60, 70}
	for _, noise := range []float64{1, 50, 0.5} { // the median round is the first
		r.add(s, ourName, []float64{100 * noise, 3000})
		r.add(s, "a", []float64{200, 4000})
		r.add(s, "b", []float64{400, 2000})
		r.add(setting{name: "alone", rows: rows(barrier, 0.6, 0)}, ourName, []float64{70})
	}
	r.judge()

	var w bytes.Buffer
	r.table().WriteMarkdown(&w)
	r.writeSummary(&w)
	const want = `| row            | shmcomm |       a |       b | ratio |  quartiles | target | met |
|---|--:|--:|--:|--:|--:|--:|--:|
| s/latency/8B   |  100 ns |  200 ns |  400 ns |  0.50 | 0.38-12.75 |    0.9 | yes |
| s/latency/1KiB | 3.00 µs | 4.00 µs | 2.00 µs |  1.50 |  1.50-1.50 |    0.9 |  NO |
| alone/barrier  | 70.0 ns |       - |       - |     - |          - |    0.6 |   - |

Targets met: 1 of 2.`
	if !strings.HasPrefix(w.String(), want) {
		t.Errorf("got\n%s\nwant\n%s", &w, want)
	}
	for _, format := range formats {
		w.Reset()
		if format.Write(&w, r); !strings.Contains(w.String(), "1.5") {
			t.Errorf("the %s format leaves out the loss:\n%s", format.Name, &w)
		}
	}
}

func TestMissingMPIIsNamed(t *testing.T) {
	prefix := t.TempDir()
	if _, err := findMPIs(t.Context(), []string{prefix}); err == nil || !strings.Contains(err.Error(), prefix) {
		t.Errorf("got %v", err)
	}
}
