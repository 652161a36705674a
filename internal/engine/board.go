package engine

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A board is where the members of a group that share a host run collectives:
//
//	boardHeader | seat, one a member | stage, one a member
//
// Collectives advance in steps. At each step every member makes one post, even
// if it is empty, and reads whichever others it needs. A seat holds its
// member's last boardDepth posts, and a stage the data too large for them.
//
// Only the member writes its seat. By posting step s it declares that it has
// finished reading step s-2 and earlier, and that is how others know when a
// post may be written over. So there is no closing barrier, and a member that
// only sends can run several steps ahead.
const boardDepth = 8

type boardHeader struct {
	recalled atomic.Bool  // a member has failed, and what it lent may have changed
	closed   atomic.Int32 // members that have unmapped the board
}

type seat struct {
	posts    [boardDepth]post
	watchers placeSet
}

type post struct {
	stamp atomic.Uint64 // the step, stored last
	call  Call
	part  int32 // which of the call's steps this is
	size  int32 // negative for a loan, whose address is in data
	data  [lineSize - 16 - callSize]byte
}

const (
	seatSize   = boardDepth*lineSize + 2*lineSize
	inlineSize = len(post{}.data)

	// inSegment is the offset of the world's board, which is not in the annex.
	inSegment = -1
)

func seatsSize(members int) int { return annex.RoundUp(lineSize+members*seatSize, pageSize) }

func boardSize(members, stageSlot int) int {
	if members < 2 {
		return 0
	}
	return annex.RoundUp(seatsSize(members)+members*boardDepth*stageSlot, annex.Granule)
}

// A Board is one member's view of the board. Members are numbered as in
// Topology.Local. Its methods are for the collective in progress, and take the
// lock only to wait.
type Board struct {
	Rank, Size int
	Room       int // the most that a post can hold

	group  *Group
	memory []byte
	offset int64 // in the annex
	header *boardHeader
	seats  []seat
	stages []byte
	spins  int

	step           uint64   // of the last post
	seq, firstStep uint64   // of the call that made it
	reached        []uint64 // a step that each member is known to have posted
	floor          uint64   // one that they all have
	reserved       [boardDepth]int
	size           int // of the post being written

	stager         stager
	lent, borrowed bool // since the last Settle
}

func newBoard(g *Group, memory []byte, offset int64) *Board {
	local := g.topology.Local
	if len(local) < 2 {
		return nil
	}
	return &Board{
		Rank: slices.Index(local, g.rank), Size: len(local), Room: g.engine.config.Sizes.StageSlot,
		group: g, memory: memory, offset: offset,
		header:  sys.At[boardHeader](memory),
		seats:   sys.Slice[seat](memory[lineSize:][:len(local)*seatSize]),
		stages:  memory[seatsSize(len(local)):],
		spins:   g.engine.spinRounds * spinsPerRound / 4,
		reached: make([]uint64, len(local)),
	}
}

func mapBoard(g *Group, offset int64) (*Board, error) {
	store, members := g.engine.config.Annex, len(g.topology.Local)
	if err := store.Reserve(offset, seatsSize(members)); err != nil {
		return nil, err
	}
	memory, err := store.Map(offset, boardSize(members, g.engine.config.Sizes.StageSlot))
	if err != nil {
		return nil, err
	}
	return newBoard(g, memory, offset), nil
}

func (g *Group) releaseBoard() {
	if b := g.board; b != nil && b.offset != inSegment && b.memory != nil {
		last := int(b.header.closed.Add(1)) == b.Size
		g.engine.config.Annex.Unmap(b.offset, b.memory, last)
		b.memory = nil
	}
}

func (b *Board) post(member int, step uint64) *post { return &b.seats[member].posts[step%boardDepth] }

func (b *Board) stageIndex(member int, step uint64) int {
	return (member*boardDepth + int(step%boardDepth)) * b.Room
}

// Prepare returns the place for the size bytes of this member's next post.
func (b *Board) Prepare(ctx context.Context, size int) ([]byte, error) {
	step := b.step + 1
	if step > b.floor+boardDepth-2 {
		if err := b.makeRoom(ctx, step-(boardDepth-2)); err != nil {
			return nil, err
		}
	}
	b.size = size
	if size <= inlineSize {
		return b.post(b.Rank, step).data[:size], nil
	}
	index := b.stageIndex(b.Rank, step)
	if have := &b.reserved[step%boardDepth]; size > *have && b.offset != inSegment {
		at := b.offset + int64(seatsSize(b.Size)+index)
		if err := b.group.engine.config.Annex.Reserve(at, size); err != nil {
			return nil, fmt.Errorf("cannot get %d bytes of shared memory: %w", size, err)
		}
		*have = size
	}
	return b.stages[index:][:size], nil
}

// makeRoom waits until every member has posted a step.
func (b *Board) makeRoom(ctx context.Context, step uint64) error {
	floor := b.step
	for member := range b.reached {
		if member != b.Rank && b.reached[member] < step {
			// A look further on spares the next few steps theirs.
			if ahead := step + boardDepth/2; b.post(member, ahead).stamp.Load() >= ahead {
				b.reached[member] = ahead
			} else if err := b.await(ctx, member, step); err != nil {
				return err
			}
		}
		if member != b.Rank {
			floor = min(floor, b.reached[member])
		}
	}
	b.floor = floor
	return nil
}

// Post publishes what Prepare returned, and returns its step.
func (b *Board) Post() uint64 {
	b.step++
	p := b.post(b.Rank, b.step)
	if call := b.group.call; call.Seq != b.seq {
		b.seq, b.firstStep = call.Seq, b.step
	}
	p.call, p.part, p.size = *b.group.call, int32(b.step-b.firstStep), int32(b.size)
	p.stamp.Store(b.step) // pairs with the loads in await
	// Nobody polls the post after next yet, so its line can be had in advance.
	sys.Own(sys.BytesOf(b.post(b.Rank, b.step+2)))
	b.seats[b.Rank].watchers.wake(b.group.engine.local)
	return b.step
}

// Share posts a copy of data.
func (b *Board) Share(ctx context.Context, data []byte) (uint64, error) {
	room, err := b.Prepare(ctx, len(data))
	if err != nil {
		return 0, err
	}
	b.Stage(room, data)
	return b.Post(), nil
}

// Stage is copy, into what Prepare returned.
func (b *Board) Stage(room, data []byte) { b.stager.copy(room, data) }

// Read waits for a member's post at a step, and returns its data, which stays
// valid until this member posts the step after next.
func (b *Board) Read(ctx context.Context, member int, step uint64) ([]byte, error) {
	p := b.post(member, step)
	if p.stamp.Load() < step {
		if err := b.await(ctx, member, step); err != nil {
			return nil, err
		}
	}
	b.reached[member] = max(b.reached[member], step)
	if g := b.group; p.call != *g.call {
		return nil, g.disagreement(g.topology.Local[member], p.call)
	}
	switch size := int(p.size); {
	case p.part != int32(step-b.firstStep):
		// Ranks that only sent, as two roots do, never compared their calls.
		return nil, faultf(ErrMismatch, "rank %d and this one made different calls before collective %d of %s", b.group.topology.Local[member], b.seq, b.group.name)
	case size < 0:
		return b.borrow(member, *sys.At[uintptr](p.data[:]), -size)
	case size <= inlineSize:
		return p.data[:size], nil
	case size <= b.Room:
		return b.stages[b.stageIndex(member, step):][:size], nil
	}
	return nil, errBadFrame
}

// Step is that of this member's last post.
func (b *Board) Step() uint64 { return b.step }

// AllPosted tells the board what an algorithm has learned at second hand: that
// every member has posted step.
func (b *Board) AllPosted(step uint64) { b.floor = max(b.floor, step) }

func (b *Board) await(ctx context.Context, member int, step uint64) error {
	stamp := &b.post(member, step).stamp
	for spins := b.spins; stamp.Load() < step; spins-- {
		if spins == 0 {
			if err := b.awaitSlowly(ctx, member, watch{stamp, step, &b.seats[member].watchers}); err != nil {
				return err
			}
			break
		}
		sys.Pause()
	}
	b.reached[member] = max(b.reached[member], step)
	return nil
}

func (b *Board) awaitSlowly(ctx context.Context, member int, watch watch) error {
	g := b.group
	g.engine.mu.Lock()
	defer g.engine.mu.Unlock()
	w := g.waiter("", g.topology.Local[member], AnyTag)
	w.watch = watch
	return g.awaitMember(ctx, &w)
}

// deserter names a member that has gone without posting this member's last step.
func (b *Board) deserter() error {
	if b.post(b.Rank, b.step).call.Seq != b.group.call.Seq {
		return nil
	}
	for member, rank := range b.group.topology.Local {
		if err := b.group.goneError(rank); err != nil && b.post(member, b.step).stamp.Load() < b.step {
			return err
		}
	}
	return nil
}
