package engine

import (
	"slices"
	"testing"
)

func TestOneSenderCannotKeepAWildcardFromTheOthers(t *testing.T) {
	for name, spinRounds := range map[string]int{"crowded": 0, "spinning": spinRounds} {
		t.Run(name, func(t *testing.T) {
			ranks := startRanks(t, "aaaa", parking)
			ranks[0].locked(func(e *Engine) { e.duty.spinRounds = spinRounds })
			for _, sender := range ranks[1:] {
				for range 5 {
					check(t, sender.send(eagerSize, 0, 0))
				}
			}
			var sources []int
			for range 6 {
				status, err := ranks[0].Recv(t.Context(), "Recv", bufferOf(eagerSize), nil, AnySource, 0)
				check(t, err)
				sources = append(sources, status.Source)
			}
			if want := []int{1, 2, 3, 1, 2, 3}; !slices.Equal(sources, want) {
				t.Errorf("messages came from %v, want %v", sources, want)
			}
		})
	}
}
