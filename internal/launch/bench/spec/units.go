package spec

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Units of size.
const (
	KiB = 1 << 10
	MiB = 1 << 20
	GiB = 1 << 30
)

// Limits on what can be asked for.
const (
	MaxBytes int64 = 16 * GiB // in one buffer
	MaxCases       = 2000     // in one launch; they must fit a command line
	maxSteps       = 64       // sizes in one doubling
)

var sizePattern = regexp.MustCompile(`^(\d+(?:\.\d+)?)\s*(?:([kmg])i?)?b?$`)

// ParseSizes reads a list such as "0,100,1K:64K,1M:4M/4". A range doubles from
// its first size to its last, in the number of steps after the slash. The result
// is sorted and has no repeats.
func ParseSizes(list string) ([]int, error) {
	var sizes []int
	for item := range strings.SplitSeq(list, ",") {
		more, err := parseRange(item)
		if err != nil {
			return nil, err
		}
		if sizes = append(sizes, more...); len(sizes) > MaxCases {
			return nil, fmt.Errorf("more than %d sizes", MaxCases)
		}
	}
	slices.Sort(sizes)
	return slices.Compact(sizes), nil
}

func parseRange(item string) ([]int, error) {
	from, rest, isRange := strings.Cut(item, ":")
	first, err := ParseSize(from)
	if err != nil || !isRange {
		return []int{first}, err
	}
	to, division, divided := strings.Cut(rest, "/")
	last, err := ParseSize(to)
	if err != nil {
		return nil, err
	}
	if last < first {
		return nil, fmt.Errorf("range %q runs backwards", item)
	}
	steps := 1
	if divided {
		steps, err = strconv.Atoi(strings.TrimSpace(division))
		if err != nil || steps < 1 || steps > maxSteps {
			return nil, fmt.Errorf("range %q: want 1 to %d steps after the slash", item, maxSteps)
		}
	}
	sizes := []int{first}
	for step := 0.0; ; step++ {
		size := int(math.Round(float64(max(first, 1)) * math.Exp2(step/float64(steps))))
		if size >= last {
			return append(sizes, last), nil
		}
		sizes = append(sizes, size)
	}
}

// ParseSize reads one size, such as "100" or "1.5M".
func ParseSize(text string) (int, error) {
	parts := sizePattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if parts == nil {
		return 0, fmt.Errorf("%q is not a size such as 100, 4K or 1.5M", text)
	}
	size, _ := strconv.ParseFloat(parts[1], 64) // on overflow it is infinite, and refused
	size *= map[string]float64{"": 1, "k": KiB, "m": MiB, "g": GiB}[parts[2]]
	if size > float64(MaxBytes) {
		return 0, fmt.Errorf("size %q is above the limit of %d GiB", text, MaxBytes/GiB)
	}
	return int(math.Round(size)), nil
}

// FormatSize writes a size exactly, in the largest unit that divides it.
func FormatSize(bytes int) string {
	units := []string{"B", "KiB", "MiB", "GiB"}
	for len(units) > 1 && bytes > 0 && bytes%1024 == 0 {
		bytes, units = bytes/1024, units[1:]
	}
	return fmt.Sprintf("%d %s", bytes, units[0])
}

// FormatTime writes nanoseconds to three figures, in a unit that suits them.
func FormatTime(ns float64) string {
	units := []string{"ns", "µs", "ms", "s"}
	for len(units) > 1 && ns >= 999.5 {
		ns, units = ns/1000, units[1:]
	}
	return FormatNumber(ns) + " " + units[0]
}

// FormatNumber writes at least three figures, and never an exponent.
func FormatNumber(x float64) string {
	decimals := 0
	for limit := 99.95; x > 0 && x < limit && decimals < 6; limit /= 10 {
		decimals++
	}
	return strconv.FormatFloat(x, 'f', decimals, 64)
}
