package measure

import (
	"fmt"
	"slices"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/halo"
)

// ownedPerGhost is how many values a rank owns for each that its neighbour needs.
const ownedPerGhost = 4

// irregular operations come in pairs: the library's call, and what a program would write without it.
var irregular = []*Operation{
	{Name: "ghosts", Pairwise: true, sums: true, parts: ownedPerGhost, prepare: ghostsByPlan, check: checkScattered},
	{Name: "ghostsbyhand", Pairwise: true, sums: true, parts: ownedPerGhost, prepare: ghostsByHand, check: checkScattered},
	{Name: "shuffle", sums: true, wideDst: true, call: shuffle, check: checkShuffled},
	{Name: "shufflebyhand", sums: true, wideDst: true, prepare: shuffleByHand, check: checkShuffled},
}

// scattered lists where in its left neighbour's src each of a rank's ghosts lies.
func (t *trial) scattered() []uint32 {
	places := make([]uint32, t.Bytes/wordSize)
	for i := range places {
		places[i] = uint32(uint64(i) * seedFactor >> 32 % uint64(len(t.srcFloats)))
	}
	return places
}

func ghostsByPlan(t *trial) error {
	left, _ := t.neighbours()
	var owned, ghosts []int
	for i := range t.srcFloats {
		owned = append(owned, t.self*len(t.srcFloats)+i)
	}
	for _, place := range t.scattered() {
		ghosts = append(ghosts, left*len(t.srcFloats)+int(place))
	}
	plan, err := halo.New(t.ctx, t.world, owned, ghosts)
	dst := t.dstFloats[:len(ghosts)]
	t.call = func(t *trial) error { return halo.Update(t.ctx, plan, dst, t.srcFloats) }
	t.finish = plan.Close
	return err
}

// ghostsByHand receives in place, since the ghosts lie side by side.
func ghostsByHand(t *trial) error {
	left, right := t.neighbours()
	places := t.scattered()
	packed, requests := make([]float64, len(places)), make([]comm.Request, 2)
	t.call = func(t *trial) error {
		requests[0] = comm.Irecv(t.world, t.dstFloats[:len(places)], left, dataTag)
		packed, owned := packed[:len(places)], t.srcFloats
		for i, place := range places {
			packed[i] = owned[place]
		}
		requests[1] = comm.Isend(t.world, packed, right, dataTag)
		return comm.WaitAll(t.ctx, requests...)
	}
	return nil
}

func checkScattered(t *trial) error {
	left, _ := t.neighbours()
	for i, place := range t.scattered() {
		if got, want := t.dstFloats[i], float64(int64(t.seed(left))+int64(place)); got != want {
			return fmt.Errorf("wrong result: ghost %d is %v, not %v", i, got, want)
		}
	}
	return nil
}

// ownerOf spreads whole numbers over the ranks.
func (t *trial) ownerOf(v float64) int {
	return int(uint64(int64(v)) * seedFactor >> 32 * uint64(t.size) >> 32)
}

// A shuffle cuts dstFloats to what has come, which always fits.
func shuffle(t *trial) (err error) {
	t.dstFloats, err = coll.Shuffle(t.ctx, t.world, t.dstFloats[:0], t.srcFloats, func(v float64) int { return t.ownerOf(v) })
	return err
}

func shuffleByHand(t *trial) error {
	sent, received := make([]int, t.size), make([]int, t.size)
	out, in, packed := make([][]float64, t.size), make([][]float64, t.size), make([]float64, len(t.srcFloats))
	t.call = func(t *trial) error {
		clear(sent)
		for _, v := range t.srcFloats {
			sent[t.ownerOf(v)]++
		}
		if err := coll.Alltoall(t.ctx, t.world, received, sent); err != nil {
			return err
		}
		from, to := 0, 0
		for rank := range t.size {
			out[rank], in[rank] = packed[from:from], t.dstFloats[to:to+received[rank]]
			from, to = from+sent[rank], to+received[rank]
		}
		for _, v := range t.srcFloats {
			part := &out[t.ownerOf(v)]
			*part = append(*part, v)
		}
		t.dstFloats = t.dstFloats[:to]
		return coll.Alltoallv(t.ctx, t.world, in, out)
	}
	return nil
}

func checkShuffled(t *trial) error {
	var want []float64
	for rank := range t.size {
		for i := range t.srcFloats {
			if v := float64(int64(t.seed(rank)) + int64(i)); t.ownerOf(v) == t.self {
				want = append(want, v)
			}
		}
	}
	if !slices.Equal(t.dstFloats, want) {
		return fmt.Errorf("wrong result: the %d elements that came are not the %d that were sent here", len(t.dstFloats), len(want))
	}
	return nil
}
