// Package hostmem is the memory that the ranks of one host share: the
// segment's layout, the lanes and pipes between ranks, the slots that settle single
// copies, and the annex. It moves bytes and wakes sleepers, and knows nothing
// of messages or of waiting.
//
// Ranks are numbered here by local rank: from 0, among those of the host.
package hostmem

import (
	"math/rand/v2"
	"os"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/copier"
	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/ring"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Config describes one rank's place on its host.
type Config struct {
	Rank, Size int
	Segment    []byte // zero when the first rank attaches
	Annex      annex.Store
	LaneBytes  int
	SingleCopy bool // whether to try process_vm_readv; View works without it
}

// A Host is one rank's view of the shared memory. Its methods are safe from any
// goroutine, and valid for as long as the segment is mapped. Its lanes and its pipe are
// each for one goroutine at a time.
type Host struct {
	Self      *Neighbor
	Neighbors []*Neighbor    // by local rank, Self included
	Lanes     []*ring.Reader // into this rank
	Pipe      Pipe
	Annex     annex.Store

	layout     layout
	segment    []byte
	block      *hostBlock
	summary    *summary // Self's
	wantRoom   *RankSet // Self's
	allLanes   uint32
	newsSeen   atomic.Uint32 // block.news, when last taken
	singleCopy bool
	token      *uint64 // peers read it to prove that they can copy from this process
	claims     claims
}

// A Neighbor is a rank of this host, as this one sees it.
type Neighbor struct {
	Rank int
	Out  Lane // from this rank to the neighbor
	// Chunks copies chunks for it into the pipe. That happens outside the lock, while Out's Copier may be in use.
	Chunks copier.Copier

	host    *Host
	summary *summary
	block   *rankBlock
	pipe    []byte
	window  annex.Window
	access  access
}

// Attach lays this rank's view over the segment. It panics if the sizes make no sense.
func Attach(config Config) *Host {
	l := newLayout(config.Size, config.LaneBytes)
	h := &Host{Annex: config.Annex, layout: l, segment: config.Segment, singleCopy: config.SingleCopy, token: new(rand.Uint64())}
	h.block = sys.At[hostBlock](config.Segment[:hostBlockSize])
	for index := range l.lanes {
		_, memory := l.lane(config.Segment, config.Rank, index)
		h.Lanes = append(h.Lanes, must(ring.NewReader(memory, l.shape)))
	}
	for rank := range config.Size {
		n := &Neighbor{Rank: rank, host: h, pipe: l.pipe(config.Segment, rank)}
		n.Chunks.Prompt = true
		n.summary, n.block = l.summary(config.Segment, rank), l.rankBlock(config.Segment, rank)
		if config.Size <= maxLanes {
			n.Out.open(n, config.Rank, false)
		} else {
			n.Out.open(n, config.Rank%sharedLanes, true)
		}
		h.Neighbors = append(h.Neighbors, n)
	}
	h.Self = h.Neighbors[config.Rank]
	h.Pipe.self = h.Self
	h.summary, h.wantRoom, h.allLanes = h.Self.summary, &h.Self.block.wantRoom, 1<<l.lanes-1
	h.Self.summary.process = processIdentity{int64(os.Getpid()), sys.Address(sys.BytesOf(h.token)), *h.token}
	h.claims.allocator = annex.NewAllocator(config.Annex, &h.Self.block.extents, h.claimFresh)
	return h
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Detach unmaps what this rank has mapped of the annex, other than its own buffers.
func (h *Host) Detach() {
	h.claims.mu.Lock()
	h.unmapIdle(0)
	h.claims.mu.Unlock()
	for _, n := range h.Neighbors {
		n.window.Close(h.Annex)
	}
}
