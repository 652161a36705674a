package pmi

import (
	"fmt"
	"slices"
	"strings"
)

// maxMapping is the longest mapping that MPICH 4.0 can take. It has less room for
// this value than for others, and crashes on one that does not fit.
const maxMapping = 672

// processMapping tells MPICH which ranks share a host. Each block
// (first,count,ranks) gives that many ranks to each of count hosts in turn, and
// the reader repeats the list until every rank is placed.
func processMapping(hosts []int) string {
	if whole := encodeBlocks(hosts); len(whole) <= maxMapping {
		return whole
	}
	period := 1
	for !slices.Equal(hosts[period:], hosts[:len(hosts)-period]) {
		period++
	}
	return encodeBlocks(hosts[:period])
}

func encodeBlocks(hosts []int) string {
	type block struct{ first, count, ranks int }
	var blocks []block
	for len(hosts) > 0 {
		run := 1
		for run < len(hosts) && hosts[run] == hosts[0] {
			run++
		}
		if n := len(blocks) - 1; n >= 0 && blocks[n].ranks == run && blocks[n].first+blocks[n].count == hosts[0] {
			blocks[n].count++
		} else {
			blocks = append(blocks, block{hosts[0], 1, run})
		}
		hosts = hosts[run:]
	}
	var text strings.Builder
	for _, b := range blocks {
		fmt.Fprintf(&text, ",(%d,%d,%d)", b.first, b.count, b.ranks)
	}
	return "(vector" + text.String() + ")"
}
