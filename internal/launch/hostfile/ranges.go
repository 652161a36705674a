package hostfile

import (
	"fmt"
	"strconv"
	"strings"
)

// maxNameBytes is the longest name that DNS allows.
const maxNameBytes = 253

// expand lists the names that Slurm's notation stands for: "n[01-02,07]" is
// n01, n02 and n07. A name may hold several ranges.
func expand(pattern string) ([]string, error) {
	names := []string{""}
	for rest := pattern; rest != ""; {
		literal, after, opened := strings.Cut(rest, "[")
		endings := []string{""}
		if opened {
			ranges, tail, closed := strings.Cut(after, "]")
			if !closed {
				return nil, fmt.Errorf("%.60q has a [ with no ]", pattern)
			}
			var err error
			endings, err = numbers(ranges, maxHosts/len(names))
			if err != nil {
				return nil, fmt.Errorf("%.60q: %w", pattern, err)
			}
			after = tail
		}
		if len(names[0])+len(literal) > maxNameBytes {
			return nil, fmt.Errorf("%.60q... is too long for a host name", pattern)
		}
		longer := make([]string, 0, len(names)*len(endings))
		for _, name := range names {
			for _, ending := range endings {
				longer = append(longer, name+literal+ending)
			}
		}
		names, rest = longer, after
	}
	return names, nil
}

// numbers lists "01-02,07", each as wide as the first of its range.
func numbers(ranges string, room int) ([]string, error) {
	var list []string
	for part := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, badFirst := strconv.ParseUint(from, 10, 32)
		last, badLast := strconv.ParseUint(to, 10, 32)
		if badFirst != nil || badLast != nil || first > last || len(from) > maxNameBytes {
			return nil, fmt.Errorf("%.60q is not a number or a rising range", part)
		}
		if last-first >= uint64(room-len(list)) {
			return nil, fmt.Errorf("it stands for more than %d hosts", maxHosts)
		}
		for n := first; n <= last; n++ {
			list = append(list, fmt.Sprintf("%0*d", len(from), n))
		}
	}
	return list, nil
}
