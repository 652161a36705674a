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
		r.add(setting{name: "s", group: "Group", rows: []row{{"latency", size}}}, name, []sample{each})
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
	r := newReport(42, rounds, []contender{{name: ourName}, {name: "a"}, {name: "b"}, {name: "absent"}})
	r.cacheLine = []float64{50, 60, 70}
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
	wantTable(t, r, `row           shmcomm       a       b  ratio  quartiles
s/latency/1B   100 ns  200 ns  400 ns   0.50  0.38-1.00
s/latency/2B   300 ns  400 ns  200 ns   1.50  1.50-1.50
s/latency/3B   700 ns       -       -      -          -

Group: geometric mean 0.87, 1 of 2 rows lost, worst 1.50 (s/latency/2B).

The ratio is our time over the fastest rival's.
Medians from -rounds 3 with -seed 42,`)
	var w bytes.Buffer
	want := `seed,setting,call,bytes,state,encrypted,ratio,ratio_low,ratio_high,fastest_rival,shmcomm_ns,a_ns,b_ns
42,s,latency,1,,false,0.500,0.375,1.00,a,100,200,400
42,s,latency,2,,false,1.50,1.50,1.50,b,300,400,200
42,s,latency,3,,false,,,,,700,,
`
	if writeCSV(&w, r); w.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &w, want)
	}
}

func TestOnlyLikeCallsShareAMean(t *testing.T) {
	r := testReport(1)
	for i, s := range slices.Concat(localSettings, settingsOn(strings.Fields("a b c d e f"), true)) {
		s.rows = []row{{call: "x"}}
		r.add(s, ourName, taken(0, 0, float64(100*(i+1))))
		r.add(s, "a", taken(0, 0, 200))
	}
	r.judge()
	var w bytes.Buffer
	want := `
Two ranks: 0.50 (bound/x).
Crowded ranks: geometric mean 1.22, 1 of 2 rows lost, worst 1.50 (crowded32/x).
Two ranks over loopback (all in clear): 2.00 (tcp/x).
Beside a busy process: 2.50 (busy/x).
With comm.Alloc: 3.00 (alloc/x).
Ghosts: 3.50 (ghosts/x).
Unbound against our bound ranks: 4.00 (unbound/x).
Start-up: 4.50 (start/x).
Several hosts (all in clear): geometric mean 5.48, 3 of 3 rows lost, worst 6.00 (6x1/x).

`
	if r.writeSummary(&w); !strings.HasPrefix(w.String(), want) {
		t.Errorf("got%s\nwant%s", &w, want)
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

Group: geometric mean 0.79, 1 of 2 rows lost, worst 1.25 (s/latency/1B far).`)
	record(r, 2, "b", nearby(150)...)
	if r.judge(); r.dropped != 2 || len(r.lines) != 3 || len(r.unsettled()) > 0 {
		t.Errorf("with one more sample: %d dropped, %d lines, %v unsettled", r.dropped, len(r.lines), r.unsettled())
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
		if v := newVerdict(ours, "a", theirs); !(v.quartiles[0] <= v.ratio && v.ratio <= v.quartiles[1]) {
			t.Fatalf("%v over %v: %+v", ours, theirs, v)
		}
	}
}
