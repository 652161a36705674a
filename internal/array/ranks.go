package array

import (
	"cmp"
	"slices"
)

// A score rates a number of ranks for each of some axes.
type score struct {
	busy    int // ranks whose blocks are not empty
	shared  int // cells on the surfaces between blocks
	surface int // the same, were every axis periodic; the less, the nearer that blocks are to cubes
	most    int // ranks along any one axis
}

func (s score) beats(other score) bool {
	return cmp.Or(cmp.Compare(other.busy, s.busy), cmp.Compare(s.shared, other.shared),
		cmp.Compare(s.surface, other.surface), cmp.Compare(s.most, other.most)) < 0
}

// bestRanks returns l.Ranks with each 0 replaced, so that they multiply to total, or nil if
// they cannot. It tries every way that may beat the best so far. Of equals it takes the one
// with more ranks on earlier axes, whose faces lie in longer runs.
func (l *Layout) bestRanks(total int) (best []int) {
	divisors := divisorsOfDivisors(total)
	cells, _ := Product(l.Shape, MaxCells)
	trial := make([]int, len(l.Shape))
	var bestScore score
	var search func(axis, left int, s score)
	search = func(axis, left int, s score) {
		if hope := (score{s.busy * left, s.shared, s.surface, s.most}); !hope.beats(bestScore) {
			return
		}
		if axis == len(trial) {
			best, bestScore = slices.Clone(trial), s
			return
		}
		for _, n := range divisors[left] {
			if wish := l.Ranks[axis]; wish != 0 && wish != n || axis == len(trial)-1 && n != left {
				continue
			}
			busy, face := min(n, l.Shape[axis]), cells/l.Shape[axis]
			cuts := busy - 1
			if l.Periodic[axis] && busy > 1 {
				cuts++
			}
			trial[axis] = n
			search(axis+1, left/n, score{s.busy * busy, s.shared + cuts*face, s.surface + busy*face, max(s.most, n)})
		}
	}
	search(0, total, score{busy: 1})
	return best
}

// divisorsOfDivisors has, for each divisor of total, its own from the largest down.
func divisorsOfDivisors(total int) map[int][]int {
	divisors := map[int][]int{}
	for n := total; n >= 1; n-- {
		if total%n != 0 {
			continue
		}
		divisors[n] = nil
		for multiple := range divisors {
			if multiple%n == 0 {
				divisors[multiple] = append(divisors[multiple], n)
			}
		}
	}
	return divisors
}
