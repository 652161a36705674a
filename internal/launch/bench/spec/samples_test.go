package spec

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func TestCountedSamplesHaveTheQuantilesOfAList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{1, 2, 3, 99, 100, 999, 1000, 5000} {
		list := make([]float64, n)
		for i := range list {
			list[i] = math.Floor(5 / (1 - random.Float64())) // many repeats, and a long tail
		}
		counted := Samples{}
		counted.Add(list)
		for _, q := range []float64{0, 0.25, 0.5, 0.99, 0.999, 1} {
			if got, want := counted.Quantile(q), Quantile(list, q); math.Abs(got-want) > 1e-6 {
				t.Errorf("quantile %v of %d: got %v, want %v", q, n, got, want)
			}
		}
		if tail := counted.Tail(); (tail.P99 > 0) != (n >= 100) || (tail.P999 > 0) != (n >= 1000) || tail.Max != slices.Max(list) {
			t.Errorf("%d samples have the tail %+v", n, tail)
		}
	}
}

func TestTailOfKnownSamples(t *testing.T) {
	got := Samples{0: 1, 128: 900, 139: 80, 256: 15, 1024: 4, 4096: 1}.Tail()
	want := Tail{P99: 256, P999: 1024, Max: 4096, Histogram: []Bin{{1, 1}, {128, 980}, {256, 15}, {1024, 4}, {4096, 1}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
