package compare

import (
	"fmt"
	"math"
	"slices"
)

// summary covers the lines of one group that have a ratio.
type summary struct {
	group string
	lines []*result
}

func summarize(lines []*result) []summary {
	var summaries []summary
	for _, line := range lines {
		if line.verdict == nil {
			continue
		}
		group := line.setting.qualify(line.setting.group)
		at := slices.IndexFunc(summaries, func(s summary) bool { return s.group == group })
		if at < 0 {
			at, summaries = len(summaries), append(summaries, summary{group: group})
		}
		summaries[at].lines = append(summaries[at].lines, line)
	}
	return summaries
}

func (s summary) String() string {
	worst, logs, lost := s.lines[0], 0.0, 0
	if len(s.lines) == 1 {
		return fmt.Sprintf("%s: %s (%s)", s.group, formatRatio(worst.ratio), worst.title())
	}
	for _, line := range s.lines {
		logs += math.Log(line.ratio)
		if line.ratio > 1 {
			lost++
		}
		if line.ratio > worst.ratio {
			worst = line
		}
	}
	return fmt.Sprintf("%s: geometric mean %s, %d of %d rows lost, worst %s (%s)", s.group,
		formatRatio(math.Exp(logs/float64(len(s.lines)))), lost, len(s.lines), formatRatio(worst.ratio), worst.title())
}

// formatRatio gives two decimals, or three where two would say too little.
func formatRatio(ratio float64) string {
	if ratio < 0.095 {
		return fmt.Sprintf("%.3f", ratio)
	}
	return fmt.Sprintf("%.2f", ratio)
}
