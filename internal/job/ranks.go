package job

import (
	"fmt"
	"strconv"
	"strings"
)

// maxSpans keeps a list of scattered ranks to one line.
const maxSpans = 12

// RankPhrase gives "rank 3" or "ranks 0-2,5" for rising ranks.
func RankPhrase(ranks []int) string {
	if len(ranks) == 1 {
		return "rank " + RankSpans(ranks)
	}
	return "ranks " + RankSpans(ranks)
}

// RankSpans gives "0-2,5" for rising ranks, and cuts a long list short.
func RankSpans(ranks []int) string {
	var spans []string
	for len(ranks) > 0 && len(spans) < maxSpans {
		n := 1
		for n < len(ranks) && ranks[n] == ranks[0]+n {
			n++
		}
		span := strconv.Itoa(ranks[0])
		if n > 1 {
			span += "-" + strconv.Itoa(ranks[n-1])
		}
		spans, ranks = append(spans, span), ranks[n:]
	}
	if len(ranks) > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(spans, ","), len(ranks))
	}
	return strings.Join(spans, ",")
}
