package spec

import "slices"

// Quantile returns the value that the fraction q of the samples lie below,
// interpolating between neighbours. There must be at least one sample.
func Quantile(samples []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	position := q * float64(len(sorted)-1)
	below := int(position)
	above := min(below+1, len(sorted)-1)
	return sorted[below] + (position-float64(below))*(sorted[above]-sorted[below])
}

// Median returns the middle of the samples.
func Median(samples []float64) float64 { return Quantile(samples, 0.5) }
