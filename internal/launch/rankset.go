package launch

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// A RankSet picks some of a job's ranks. The zero value picks rank 0.
type RankSet struct {
	all    bool
	ranges [][2]int // first and last
}

// ParseRankSet reads "all", or a list such as "0,2,4-7".
func ParseRankSet(text string) (RankSet, error) {
	if strings.EqualFold(text, "all") {
		return RankSet{all: true}, nil
	}
	var set RankSet
	for part := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, badFirst := strconv.Atoi(strings.TrimSpace(from))
		last, badLast := strconv.Atoi(strings.TrimSpace(to))
		if badFirst != nil || badLast != nil || first > last {
			return set, errors.New("want all, or ranks such as 0,2,4-7")
		}
		set.ranges = append(set.ranges, [2]int{first, last})
	}
	return set, nil
}

// Has reports whether the set holds rank.
func (s RankSet) Has(rank int) bool {
	if len(s.ranges) == 0 {
		return s.all || rank == 0
	}
	return slices.ContainsFunc(s.ranges, func(r [2]int) bool { return r[0] <= rank && rank <= r[1] })
}

// Within reports whether a job of size ranks has every rank that the set names.
func (s RankSet) Within(size int) bool {
	return !slices.ContainsFunc(s.ranges, func(r [2]int) bool { return r[1] >= size })
}
