package conformance

import (
	"slices"
)

// largePrime elements of eight bytes are enough to be lent and sliced, and
// under SmallSizes to take several posts and segments.
const largePrime = 1031

// maxRoots keeps the suite from growing with the square of a large communicator.
const maxRoots = 8

// Suite lists the trials for a communicator of that size: every collective at
// the awkward counts, from each root, in place and not; then every operand.
// One blocking call in four is made inside coll.Start.
func Suite(size int) (trials []Trial) {
	add := func(t Trial) {
		t.Seed = uint64(len(trials))
		t.Started = t.Kind.blocks() && mix(6, t.Seed)%4 == 0
		trials = append(trials, t)
	}
	// turn spreads the choices that are not tried in every combination.
	turn := func(salt uint64, n int) int { return int(mix(salt, uint64(len(trials))) % uint64(n)) }
	sets := []Ranks{None, All, Even, Odd}

	for _, kind := range SliceKinds {
		for _, count := range slices.Compact([]int{0, 1, size - 1, size + 1, largePrime}) {
			tried := roots(kind, size)
			if kind == Ireduce { // Reduce takes the same algorithms through every root
				tried = []int{turn(7, size)}
			}
			for _, root := range tried {
				for _, inPlace := range []Ranks{None, All, sets[2+turn(0, 2)]} {
					for _, operand := range orders(kind) {
						t := Trial{Kind: kind, Operand: operand, Count: count, Root: root, InPlace: inPlace}
						if count == largePrime {
							t.Alloc = sets[turn(1, 4)]
						}
						add(t)
					}
				}
			}
		}
	}
	for _, operand := range Plain {
		for _, kind := range SliceKinds {
			if kind.Reduces() || operand.Size() == 0 || operand.Size() > SmallSizes.StageSlot {
				count := 1 + turn(2, 2400/max(operand.Size(), 8)+8)
				add(Trial{Kind: kind, Operand: operand, Count: count, Root: turn(3, size), InPlace: sets[turn(4, 4)]})
			}
		}
	}
	for _, operand := range slices.Concat(Plain, Encoded) {
		for _, kind := range ValueKinds {
			tried := []int{turn(5, size)}
			if operand == RankOrder || operand == Encoded[0] {
				tried = roots(kind, size)
			}
			for _, root := range tried {
				add(Trial{Kind: kind, Operand: operand, Root: root})
			}
		}
	}
	for _, operand := range Encoded {
		add(Trial{Kind: Exchange, Operand: operand, Count: 3})
	}
	return trials
}

func roots(kind Kind, size int) []int {
	n := min(size, maxRoots)
	if !kind.Rooted() {
		n = 1
	}
	all := make([]int, n)
	for i := range all {
		all[i] = i * (size - 1) / max(n-1, 1)
	}
	return all
}

func orders(kind Kind) []Operand {
	if kind.Reduces() {
		return []Operand{AnyOrder, RankOrder, SerialOrder}
	}
	return []Operand{RankOrder}
}

// Sample keeps about one trial in n. Each seed gives another choice.
func Sample(trials []Trial, n int, seed uint64) (kept []Trial) {
	for i, t := range trials {
		if mix(seed, uint64(i))%uint64(n) == 0 {
			kept = append(kept, t)
		}
	}
	return kept
}
