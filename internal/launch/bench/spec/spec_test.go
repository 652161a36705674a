package spec

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestCaseSurvivesTheCommandLine(t *testing.T) {
	for bits := range 1 << len(optionLetters) {
		want := Case{Op: "bcast", Bytes: 1000, Budget: time.Second}
		for i, set := range want.options() {
			*set = bits>>i&1 == 1
		}
		if got, err := ParseCase(want.String()); err != nil || got != want {
			t.Errorf("ParseCase(%q) = %v, %v", want, got, err)
		}
	}
	for _, arg := range []string{"", "bcast", "bcast,x,1,+", "bcast,-1,1,+", "bcast,1,0,+", "bcast,1,1,+z"} {
		if _, err := ParseCase(arg); err == nil {
			t.Errorf("ParseCase(%q) succeeded", arg)
		}
	}
}

func TestQuantile(t *testing.T) {
	samples := []float64{40, 10, 30, 20}
	for q, want := range map[float64]float64{0: 10, 0.25: 17.5, 0.5: 25, 1: 40} {
		if got := Quantile(samples, q); got != want {
			t.Errorf("Quantile(%v) = %v, want %v", q, got, want)
		}
	}
	if samples[0] != 40 {
		t.Error("Quantile reordered its argument")
	}
	if got := Median([]float64{7}); got != 7 {
		t.Errorf("the median of 7 is %v", got)
	}
}

func TestParseSizes(t *testing.T) {
	for list, want := range map[string][]int{
		"100":                  {100},
		"8, 0,\t8":             {0, 8},
		"1k,2KiB,3 KB,1.5M,7B": {7, 1024, 2048, 3072, 1572864},
		"0:4":                  {0, 1, 2, 4},
		"3:20":                 {3, 6, 12, 20},
		"5:5":                  {5},
		"100:400/2":            {100, 141, 200, 283, 400},
	} {
		if got, err := ParseSizes(list); err != nil || !slices.Equal(got, want) {
			t.Errorf("ParseSizes(%q) = %v, %v; want %v", list, got, err, want)
		}
	}
	for list, cause := range map[string]string{
		"":                       "not a size",
		"-1":                     "not a size",
		"1:2:3":                  "not a size",
		"8:1":                    "backwards",
		"1:8/0":                  "steps",
		"17G":                    "limit",
		strings.Repeat("9", 400): "limit",
		"1:1G/64,1:1G/64":        "more than",
	} {
		if _, err := ParseSizes(list); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("ParseSizes(%q): %v; want %q", list, err, cause)
		}
	}
}

func TestUnits(t *testing.T) {
	for _, test := range [][2]string{
		{FormatSize(0), "0 B"}, {FormatSize(1025), "1025 B"}, {FormatSize(1536 * KiB), "1536 KiB"}, {FormatSize(GiB), "1 GiB"},
		{FormatTime(7.123), "7.12 ns"}, {FormatTime(99.97), "100 ns"}, {FormatTime(999.7), "1.00 µs"}, {FormatTime(3.3e9), "3.30 s"},
		{FormatNumber(0.01234), "0.0123"}, {FormatNumber(1234567.8), "1234568"},
	} {
		if test[0] != test[1] {
			t.Errorf("got %q, want %q", test[0], test[1])
		}
	}
}
