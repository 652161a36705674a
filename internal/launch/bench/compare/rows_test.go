package compare

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/launch/bench/measure"
)

// rowNames gives the rows that a command line asks for.
func rowNames(t *testing.T, line string) (names []string) {
	t.Helper()
	o, err := parse(strings.Fields(line), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range o.settings {
		for _, r := range s.rows {
			names = append(names, s.rowName(r))
		}
	}
	return names
}

func TestPatternsAndSizesPickRows(t *testing.T) {
	got := rowNames(t, "-sizes 3,5,16M ^tcp/(latency|allreduce) ^bound/barrier LAUNCH")
	want := strings.Fields(`bound/barrier tcp/latency/3B tcp/latency/5B tcp/latency/16777216B
		tcp/allreduce/8B tcp/allreduce/16777216B start/launch`)
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestASeedRepeatsARun(t *testing.T) {
	all := rowNames(t, "-seed 1")
	if !slices.Equal(all, rowNames(t, "-seed 1")) || slices.Equal(all, rowNames(t, "-seed 2")) {
		t.Error("the rows do not follow the seed")
	}
	for _, name := range rowNames(t, "-seed 1 /mix/") {
		if !slices.Contains(all, name) {
			t.Errorf("%s is drawn only when it runs alone", name)
		}
	}
}

func TestASizeIsDrawnFromEachBand(t *testing.T) {
	op, err := measure.Find("alltoall")
	if err != nil {
		t.Fatal(err)
	}
	s, edges := setting{ranks: 4, buffer: 4 * 8 << 12}, []int{8, 8 << 4, 8 << 8, 8 << 12}
	var drawn [bands][]int
	for seed := range uint64(500) {
		for band, size := range s.draw(op, seed) {
			drawn[band] = append(drawn[band], size)
		}
	}
	for band, sizes := range drawn {
		low, high, least, most := edges[band], edges[band+1], slices.Min(sizes), slices.Max(sizes)
		if least < low || least > low*5/4 || most >= high || most < high*3/4 {
			t.Errorf("from %d to %d, sizes of %d to %d were drawn", low, high, least, most)
		}
	}
}

func twinText(t *testing.T) (text []byte) {
	files, err := twinSource.ReadDir("twin")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		more, err := twinSource.ReadFile("twin/" + file.Name())
		if err != nil {
			t.Fatal(err)
		}
		text = append(text, more...)
	}
	return text
}

func TestEveryRowCanRunAndHasItsTwin(t *testing.T) {
	twin := twinText(t)
	for _, s := range slices.Concat(localSettings, settingsOn(strings.Fields("a b c d e f"), true)) {
		for _, call := range s.calls {
			if !bytes.Contains(twin, []byte(`{"`+call+`", .`)) {
				t.Errorf("%s has no twin", call)
			}
		}
		for seed := uint64(0); seed < 20 && !s.wholeLaunch; seed++ {
			rows, err := s.makeRows(seed, nil)
			if err != nil {
				t.Fatal(err)
			}
			for i, r := range rows {
				if op, err := measure.Find(r.call); err != nil || op.Admits(r.bytes, s.ranks) != nil || slices.Contains(rows[:i], r) {
					t.Errorf("%s cannot run, or is there twice", s.rowName(r))
				}
			}
		}
	}
}
