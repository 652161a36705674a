package array

import (
	"math"
	"sync"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// MaxListed is the most cells that an array of a Pattern has.
const MaxListed = math.MaxInt32

// A List is cells of an array for each rank: those of rank r are Cells[Starts[r]:Starts[r+1]].
type List struct {
	Cells  []uint32
	Starts []int
}

// A Pattern is one rank's share in pairing ghosts with their owners, cell by cell. It serves cells of any size.
type Pattern struct {
	group *collective.Group
	// Each has a run for each peer, starting with those after this rank, so that not all send to the same one first.
	ghosts, owned, staged side
	// A reduction stages the values of all the ghosts of this rank's cells, by rank. These are their
	// owners, in batches in which none comes twice.
	batches []run
	shared  int // how many values that is

	blocking trader
	mu       sync.Mutex
	idle     []*trader // for moves that are started
}

// A side is the cells of one array that travel.
type side struct {
	peers []run
	own   run // those that stay within this rank
}

// A run is cells of one array, in the order in which they travel.
type run struct {
	peer, len int
	first     int         // the cell from which they lie side by side, or scattered
	cells     sys.Indices // if they are scattered
}

// batchCells is how many go through a trader's scratch memory at once, which then stays in the nearest cache.
const batchCells = 512

// NewPattern pairs the ghosts that this rank lists for a peer with the owned cells that the peer lists for
// it, in order. It keeps the Cells. Owners is how many cells the array of owned ones has.
func NewPattern(g *collective.Group, ghosts, owned List, owners int) *Pattern {
	p := &Pattern{group: g, shared: len(owned.Cells), batches: batchesOf(owned.Cells, owners)}
	p.blocking.pattern = p
	for i := range g.Size() {
		peer := (g.Rank() + i) % g.Size()
		from, to := owned.Starts[peer], owned.Starts[peer+1]
		p.ghosts.add(i == 0, runOf(peer, ghosts.Cells[ghosts.Starts[peer]:ghosts.Starts[peer+1]]))
		p.owned.add(i == 0, runOf(peer, owned.Cells[from:to]))
		p.staged.add(i == 0, run{peer: peer, len: to - from, first: from})
	}
	return p
}

func (s *side) add(own bool, r run) {
	if own {
		s.own = r
	} else if r.len > 0 {
		s.peers = append(s.peers, r)
	}
}

func runOf(peer int, cells []uint32) run {
	r := run{peer: peer, len: len(cells)}
	for i, cell := range cells {
		if r.first = int(cells[0]); int(cell) != r.first+i {
			r.first, r.cells = scattered, sys.NewIndices(cells)
			break
		}
	}
	return r
}

func batchesOf(cells []uint32, owners int) (batches []run) {
	seen := make([]uint64, owners/64+1)
	for len(cells) > 0 {
		n := 0
		for ; n < min(len(cells), batchCells) && seen[cells[n]/64]&(1<<(cells[n]%64)) == 0; n++ {
			seen[cells[n]/64] |= 1 << (cells[n] % 64)
		}
		for _, cell := range cells[:n] {
			seen[cell/64] = 0
		}
		batches, cells = append(batches, runOf(0, cells[:n])), cells[n:]
	}
	return batches
}

// part returns up to n cells, from the i-th on.
func (r run) part(i, n int) run {
	if r.len = min(n, r.len-i); r.first == scattered {
		r.cells = r.cells.Slice(i, i+r.len)
	} else {
		r.first += i
	}
	return r
}

func (r *run) pack(packed, array []byte, size int) {
	if r.first == scattered {
		r.cells.Gather(packed, array, size)
	} else {
		copy(packed, array[r.first*size:][:r.len*size])
	}
}

func (r *run) unpack(array, packed []byte, size int) {
	if r.first == scattered {
		r.cells.Scatter(array, packed, size)
	} else {
		copy(array[r.first*size:][:r.len*size], packed)
	}
}
