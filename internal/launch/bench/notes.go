package bench

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

// lineRange gives the extremes of the ranks' readings of a cache line, or zeros.
func (r *report) lineRange() (least, most float64) {
	for _, res := range r.Results {
		if res.LineLeast > 0 {
			least, most = min(cmp.Or(least, res.LineLeast), res.LineLeast), max(most, res.LineMost)
		}
	}
	return least, most
}

// markDistances calls each result near, far or mixed, if the run saw both near and far.
func (r *report) markDistances() {
	least, most := r.lineRange()
	if !spec.NearAndFar(least, most) {
		return
	}
	boundary := math.Sqrt(least * most)
	for i := range r.Results {
		switch res := &r.Results[i]; {
		case res.LineLeast == 0:
		case res.LineMost < boundary:
			res.Distance = "near"
		case res.LineLeast > boundary:
			res.Distance = "far"
		default:
			res.Distance = "mixed"
		}
	}
}

// warnings are the reasons to doubt the run, a sentence each.
func (r *report) warnings() []string {
	warnings := r.Busy.Warnings()
	if least, most := r.lineRange(); spec.NearAndFar(least, most) {
		warnings = append(warnings, fmt.Sprintf("Near and far were mixed: a cache line took from %s to %s between the ranks. Compare only like with like.",
			spec.FormatTime(least), spec.FormatTime(most)))
	}
	return warnings
}

// method is what a reader of percentiles needs to know, if there are any.
func (r *report) method() []string {
	sampled := slices.DeleteFunc(slices.Clone(r.Results), func(res result) bool { return res.Histogram == nil })
	if len(sampled) == 0 {
		return nil
	}
	notes := []string{fmt.Sprintf("Reading the clock costs %s, which has been subtracted.", spec.FormatTime(sampled[0].Clock))}
	if slices.ContainsFunc(sampled, func(res result) bool { return res.P999 == 0 }) {
		notes = append(notes, "p99 needs 100 samples, and p99.9 needs 1000. A longer -time gives more.")
	}
	return notes
}
