package halo

import (
	"context"
	"slices"

	"github.com/shmcomm/shmcomm/internal/array"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/derive"
	"github.com/shmcomm/shmcomm/internal/collective/levels"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// The directory: an ID's hash names the rank that looks after it. Owners tell that rank, and
// those with ghosts ask it. It matches the two in buckets that fit a core's cache, and every
// other pass reads and writes a few streams. So the time for each ID does not grow with their number.

// An entry is an ID and where it is owned. A ghost's has only the ID until it has been matched.
type entry struct {
	id uint64
	place
}

type place struct{ rank, position uint32 }

// bucketEntries is about how many owned IDs a bucket has.
const bucketEntries = 8 << 10

// locate returns an entry for each ghost, in order.
func locate[ID integer](ctx context.Context, x *collective.Context, owned, ghosts []ID) ([]entry, error) {
	var mistake error
	if max(len(owned), len(ghosts)) > array.MaxListed {
		mistake = typed.Invalid("there are %d owned IDs and %d ghosts; the limit for each is %d", len(owned), len(ghosts), array.MaxListed)
		owned, ghosts = nil, nil
	}
	ranks := x.Size()
	mine, wanted := entriesOf(owned, x.Rank()), entriesOf(ghosts, x.Rank())
	told, asked := sortEntries(nil, mine, 1, ranks), sortEntries(nil, wanted, 1, ranks)
	// Only an ID that is repeated makes a part so long. Sent by many ranks, it would exhaust the memory of one.
	for rank := 0; rank < ranks && mistake == nil; rank++ {
		if part := told.part(rank); len(part) > 2*len(owned)/ranks+64 {
			mistake = match[ID](new([]uint32), part, nil, ranks)
		}
	}
	if err := derive.AgreeNaming(ctx, x, mistake); err != nil {
		return nil, err
	}

	owners, _, err := trade(ctx, x, mine, told.entries, told.starts)
	if err != nil {
		return nil, err
	}
	questions, askers, err := trade(ctx, x, nil, asked.entries, asked.starts)
	if err != nil {
		return nil, err
	}
	if err := derive.AgreeNaming(ctx, x, answer[ID](questions, owners, told.entries, ranks)); err != nil {
		return nil, err
	}
	if asked.entries, _, err = trade(ctx, x, asked.entries, questions, askers); err != nil {
		return nil, err
	}
	asked.copyPlaces(wanted)
	return wanted, nil
}

func entriesOf[ID integer](ids []ID, rank int) []entry {
	entries := resize[entry](nil, len(ids))
	for i, id := range ids {
		entries[i] = entry{uint64(id), place{uint32(rank), uint32(i)}}
	}
	return entries
}

// answer gives each question the place of its owner. Room is memory that it may use.
func answer[ID integer](questions, owners, room []entry, ranks int) error {
	buckets := len(owners)/bucketEntries + 1
	known, asked := sortEntries(room, owners, ranks, buckets), sortEntries(nil, questions, ranks, buckets)
	var table []uint32
	for bucket := range buckets {
		if err := match[ID](&table, known.part(bucket), asked.part(bucket), ranks*buckets); err != nil {
			return err
		}
	}
	asked.copyPlaces(questions)
	return nil
}

// match is answer for entries whose hashes lie in one of that many equal ranges.
// It probes a table of positions in owners, plus one.
func match[ID integer](room *[]uint32, owners, questions []entry, ranges int) error {
	table := resize(*room, 4*len(owners)+1)
	*room = table
	clear(table)
	find := func(id uint64) *uint32 {
		for slot := partOf(id, ranges, len(table)); ; slot++ {
			if slot == len(table) {
				slot = 0
			}
			if at := table[slot]; at == 0 || owners[at-1].id == id {
				return &table[slot]
			}
		}
	}
	for i, e := range owners {
		at := find(e.id)
		if *at != 0 {
			first := owners[*at-1]
			return typed.Invalid("ID %d is owned twice: it is owned[%d] of rank %d, and owned[%d] of rank %d", ID(e.id), first.position, first.rank, e.position, e.rank)
		}
		*at = uint32(i + 1)
	}
	for i, e := range questions {
		at := *find(e.id)
		if at == 0 {
			return typed.Invalid("no rank owns ID %d, which is ghosts[%d] of rank %d", ID(e.id), e.position, e.rank)
		}
		questions[i].place = owners[at-1].place
	}
	return nil
}

// trade sends each rank its part of src. It returns what comes, in room if that is long enough, and where each rank's part starts.
func trade[T any](ctx context.Context, x *collective.Context, room, src []T, starts []int) ([]T, []int, error) {
	var parts []levels.Part
	for rank := range x.Size() {
		if part := sys.Bytes(src[starts[rank]:starts[rank+1]]); len(part) > 0 {
			parts, x.Bytes = append(parts, levels.Part{Rank: rank, Data: part}), x.Bytes+len(part)
		}
	}
	e, err := levels.BeginExchange(ctx, x, parts)
	if err != nil {
		return nil, nil, err
	}
	starts = make([]int, x.Size()+1)
	for from, length := range e.Arrivals {
		starts[from] = length / len(sys.BytesOf(new(T)))
	}
	startsOf(starts)
	dst := resize(room, starts[x.Size()])
	return dst, starts, e.Finish(ctx, func(from, _ int) []byte { return sys.Bytes(dst[starts[from]:starts[from+1]]) })
}

// startsOf turns the lengths of parts into their starts, and returns a copy.
func startsOf(lengths []int) []int {
	total := 0
	for i, length := range lengths {
		lengths[i], total = total, total+length
	}
	return slices.Clone(lengths)
}

// resize returns n elements of any value. It allocates a few more, so that the memory of
// a rank's own IDs can go on to hold its share of the directory.
func resize[T any](room []T, n int) []T {
	if n > cap(room) {
		return make([]T, n, n+n/64)
	}
	return room[:n]
}
