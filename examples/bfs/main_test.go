package main

import (
	"context"
	"slices"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

func serialSearch(g graph) (counts []int) {
	seen := map[int32]bool{0: true}
	for frontier := []int32{0}; len(frontier) > 0; {
		counts = append(counts, len(frontier))
		var next []int32
		for _, vertex := range frontier {
			for i := range g.degree {
				if to := g.edge(vertex, i); !seen[to] {
					seen[to], next = true, append(next, to)
				}
			}
		}
		frontier = next
	}
	return counts
}

func TestAnyRanksFindWhatASerialSearchDoes(t *testing.T) {
	for _, g := range []graph{{20_000, 3}, {2, 2}, {50, 0}} {
		want := serialSearch(g)
		for _, layout := range []string{"A", "AAA", "AABBC"} {
			commtest.RunHosts(t, layout, func(ctx context.Context, c *comm.Comm) error {
				got, err := search(ctx, c, g)
				if !slices.Equal(got, want) {
					t.Errorf("%+v on %s: got %v, want %v", g, layout, got, want)
				}
				return err
			})
		}
	}
}
