// Bfs searches a random graph breadth first, and counts the vertices at each distance from
// vertex 0. Each rank owns a block of vertices. At each level it tells the owners of the
// vertices that its frontier reaches, and no rank knows beforehand who will tell it anything.
//
//	shmrun -n 4 bfs [-vertices 1000000] [-degree 4]
package main

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/spmd"
)

const maxDegree = 1000

func main() {
	vertices := flag.Int("vertices", 1_000_000, "`number` of vertices over all ranks")
	degree := flag.Int("degree", 4, "`number` of edges from each")
	flag.Parse()
	comm.Main(func(ctx context.Context, world *comm.Comm) error {
		counts, err := search(ctx, world, graph{*vertices, *degree})
		if err != nil {
			return err
		}
		return spmd.PrintfFrom(ctx, world, 0, "vertices at each distance: %v", counts)
	})
}

// A graph's edges follow from their vertex, so any number of ranks has the same one.
type graph struct{ vertices, degree int }

func (g graph) edge(from int32, i int) (to int32) {
	return int32(rand.NewPCG(uint64(from), uint64(i)).Uint64() % uint64(g.vertices))
}

func search(ctx context.Context, world *comm.Comm, g graph) (counts []int, err error) {
	if g.vertices < 1 || g.vertices > math.MaxInt32 || g.degree < 0 || g.degree > maxDegree {
		return nil, fmt.Errorf("want from 1 to %d vertices, and a degree from 0 to %d", math.MaxInt32, maxDegree)
	}
	block := (g.vertices + world.Size() - 1) / world.Size()
	seen := make([]bool, block)
	var arrived, reached []int32
	if world.Rank() == 0 {
		reached = []int32{0}
	}
	for {
		if arrived, err = coll.Shuffle(ctx, world, arrived[:0], reached, func(v int32) int { return int(v) / block }); err != nil {
			return nil, err
		}
		reached = reached[:0]
		found := 0
		for _, vertex := range arrived {
			if !seen[int(vertex)%block] {
				seen[int(vertex)%block] = true
				found++
				for i := range g.degree {
					reached = append(reached, g.edge(vertex, i))
				}
			}
		}
		if found, err = coll.AllreduceValue(ctx, world, found, coll.Sum); err != nil || found == 0 {
			return counts, err
		}
		counts = append(counts, found)
	}
}
