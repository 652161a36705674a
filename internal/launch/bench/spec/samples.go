package spec

import (
	"maps"
	"math"
	"slices"
)

// Samples counts how often each time was seen. A clock ticks in whole nanoseconds,
// so times repeat, and an hour of quick calls is held exactly in little memory.
type Samples map[float64]int64

// Add counts more times.
func (s Samples) Add(times []float64) {
	for _, ns := range times {
		s[ns]++
	}
}

func (s Samples) count() (n int64) {
	for _, count := range s {
		n += count
	}
	return n
}

// Quantile is the function of that name, for the samples counted.
func (s Samples) Quantile(q float64) float64 {
	position := q * float64(s.count()-1)
	var seen int64
	var before float64
	for _, ns := range slices.Sorted(maps.Keys(s)) {
		if short := float64(seen) - position; short > 0 { // it lies between the last time and this one
			return ns - short*(ns-before)
		}
		if seen += s[ns]; float64(seen-1) >= position {
			return ns
		}
		before = ns
	}
	return 0
}

// Tail describes calls that were timed one by one. A percentile is zero if there
// were too few for any to lie beyond it.
type Tail struct {
	P99       float64 `json:"p99_ns,omitempty"`
	P999      float64 `json:"p999_ns,omitempty"`
	Max       float64 `json:"max_ns,omitempty"`
	Histogram []Bin   `json:"histogram,omitempty"` // in rising order, with no empty bin
}

// A Bin counts the samples from one time up to the next bin's. The one from 1 ns has any below that too.
type Bin struct {
	From  float64 `json:"from_ns"`
	Count int64   `json:"count"`
}

const binsInDoubling = 8

// To is where the bin ends.
func (b Bin) To() float64 { return b.From * math.Exp2(1.0/binsInDoubling) }

// Tail sums the samples up.
func (s Samples) Tail() Tail {
	var tail Tail
	if s.count() >= 100 {
		tail.P99 = s.Quantile(0.99)
	}
	if s.count() >= 1000 {
		tail.P999 = s.Quantile(0.999)
	}
	for _, ns := range slices.Sorted(maps.Keys(s)) {
		from := math.Exp2(math.Floor(math.Log2(max(ns, 1))*binsInDoubling) / binsInDoubling)
		if last := len(tail.Histogram) - 1; last < 0 || tail.Histogram[last].From != from {
			tail.Histogram = append(tail.Histogram, Bin{From: from})
		}
		tail.Histogram[len(tail.Histogram)-1].Count += s[ns]
		tail.Max = ns
	}
	return tail
}

// NearAndFar reports whether two readings of a cache line differ too much to be of one pair of cores.
func NearAndFar(least, most float64) bool { return least > 0 && most >= 2*least }
