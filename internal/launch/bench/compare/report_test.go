package compare

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// record adds a contender's samples for the ping-pong of one size.
func record(r *report, size int, name string, samples ...sample) {
	for _, each := range samples {
		r.add(setting{name: "s"}, entrant{name: name, rows: rows(latency, size)}, []sample{each})
	}
}

// taken gives samples with the same two readings.
func taken(before, after float64, figures ...float64) (samples []sample) {
	for _, figure := range figures {
		samples = append(samples, sample{figure, before, after})
	}
	return samples
}

func testReport(rounds int) *report {
	r := newReport(rounds, []contender{{name: ourName}, {name: "a"}, {name: "b"}, {name: "absent"}, {name: ourName + "-bound"}})
	r.CacheLine = []float64{50, 60, 70}
	return r
}

func wantTable(t *testing.T, r *report, want string) {
	t.Helper()
	r.judge()
	var w bytes.Buffer
	r.table().WriteText(&w)
	r.writeSummary(&w)
	if !strings.HasPrefix(w.String(), want) {
		t.Errorf("got\n%s\nwant\n%s", &w, want)
	}
}

func TestRatioIsToTheFastestRivalOfEachRow(t *testing.T) {
	r := testReport(3)
	record(r, 1, ourName, taken(40, 45, 100, 300, 50)...)
	record(r, 1, "a", taken(38, 40, 200, 200, 200)...)
	record(r, 1, "b", taken(50, 40, 400, 400, 400)...)
	record(r, 2, ourName, taken(0, 0, 300, 300, 300)...)
	record(r, 2, "a", taken(0, 0, 400, 400, 400)...)
	record(r, 2, "b", taken(0, 0, 200, 200, 200)...)
	record(r, 3, ourName, taken(0, 0, 700, 700, 700)...)
	record(r, 4, ourName, taken(0, 0, 900, 900, 900)...)
	record(r, 4, ourName+"-bound", taken(0, 0, 100, 100, 100)...)
	wantTable(t, r, `row           shmcomm       a       b  shmcomm-bound  ratio  quartiles
s/latency/1B   100 ns  200 ns  400 ns              -   0.50  0.38-1.00
s/latency/2B   300 ns  400 ns  200 ns              -   1.50  1.50-1.50
s/latency/3B   700 ns       -       -              -      -          -
s/latency/4B   900 ns       -       -         100 ns   9.00  9.00-9.00

Against MPI: geometric mean 0.87, 1 of 2 rows lost, worst 1.50 (s/latency/2B).`)
	for _, format := range formats {
		var w bytes.Buffer
		if format.Write(&w, r); !strings.Contains(w.String(), "1.5") {
			t.Errorf("the %s format leaves out the loss:\n%s", format.Name, &w)
		}
	}
}

func TestLikeIsComparedWithLike(t *testing.T) {
	r := testReport(7)
	nearby := func(figures ...float64) []sample { return taken(35, 37, figures...) }
	distant := func(figures ...float64) []sample { return taken(140, 130, figures...) }
	record(r, 1, ourName, slices.Concat(nearby(100, 100, 100), distant(400, 400, 400), taken(35, 140, 1))...)
	record(r, 1, "a", slices.Concat(nearby(200, 200, 200), distant(320, 320, 320), taken(140, 35, 1))...)
	record(r, 1, "b", slices.Concat(nearby(300, 300, 300), distant(900, 900))...)
	// The fastest rival is short of samples when near, and has none when far.
	record(r, 2, ourName, slices.Concat(nearby(100, 100, 100), distant(400, 400, 400))...)
	record(r, 2, "a", slices.Concat(nearby(200, 200, 200), distant(800, 800, 800))...)
	record(r, 2, "b", nearby(150, 150)...)
	wantTable(t, r, `row                shmcomm       a       b  ratio  quartiles
s/latency/1B near   100 ns  200 ns  300 ns   0.50  0.50-0.50
s/latency/1B far    400 ns  320 ns       -   1.25  1.25-1.25
s/latency/2B             -       -       -      -          -

Against MPI: geometric mean 0.79, 1 of 2 rows lost, worst 1.25 (s/latency/1B far).`)
	record(r, 2, "b", nearby(150)...)
	if r.judge(); r.Dropped != 2 || len(r.Rows) != 3 || len(r.unsettled()) > 0 {
		t.Errorf("with one more sample: %d dropped, %d lines, %v unsettled", r.Dropped, len(r.Rows), r.unsettled())
	}
}

func TestStatesComeFromTheReadings(t *testing.T) {
	for _, test := range []struct {
		readings []float64
		want     float64
	}{
		{nil, 0},
		{[]float64{70, 70, 70}, 0},
		{[]float64{55, 60, 68, 72, 80, 95}, 0},
		{[]float64{33, 35, 140, 35, 48, 247, 130}, 70},
		{[]float64{100, 100, 100, 100, 400}, 200},
	} {
		if got := boundary(test.readings); got != test.want {
			t.Errorf("%v: %v, want %v", test.readings, got, test.want)
		}
	}
}

func TestRatioLiesWithinItsSpread(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	figures := func() []float64 {
		figures := make([]float64, 1+random.IntN(12))
		for i := range figures {
			figures[i] = math.Ceil(10*math.Exp(2*random.NormFloat64())) / 10 // coarse, so that some tie
		}
		return figures
	}
	for range 10_000 {
		ours, theirs := figures(), figures()
		if v := newVerdict(ours, "a", theirs); !(v.Quartiles[0] <= v.Ratio && v.Ratio <= v.Quartiles[1]) {
			t.Fatalf("%v over %v: %+v", ours, theirs, v)
		}
	}
}
