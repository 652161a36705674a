// Package board is where the members of a communicator that share a host run
// collectives, without messages.
//
// Collectives advance in steps. At each step every member makes one post, even
// if it is empty, and reads whichever others it needs. By posting step s a
// member declares that it has finished reading step s-2 and earlier, and that
// is how others know when a post may be written over. So there is no closing
// barrier, and a member that only sends can run several steps ahead.
package board

import (
	"context"
	"errors"

	"github.com/shmcomm/shmcomm/internal/copier"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A Waiter does what a board cannot do by spinning.
type Waiter interface {
	// Await returns once a flag that member writes is raised, or with the reason why it will not be.
	Await(ctx context.Context, member int, flag hostmem.Flag) error
	// Dispute returns the error for a member whose post is of another call.
	Dispute(ctx context.Context, member int, theirs frame.Signature) error
	// Moving is told of each post of more than Inline bytes that is about to be written or read.
	Moving(size int)
}

// A Board is one member's view of the board. It is for one collective, and so
// one goroutine, at a time. After an error it must not be used for another.
type Board struct {
	Rank, Size int // this member's number, and how many there are
	Room       int // the most that a post can hold

	config Config
	memory []byte
	offset int64 // in the annex
	header *header
	seats  []seat
	own    *seat
	lead   uint64 // how many steps a member may be ahead of the slowest
	stages []byte // of all the members
	turns  int    // how many stages each has
	stride int    // from one member's to the next's

	signature *frame.Signature // of the collective in progress

	step   uint64   // of this member's last post
	posted []uint64 // a step that each member is known to have posted
	floor  uint64   // one that they all have
	heard  uint64   // the last step in which it read a post
	extent extent   // of the post being written
	wide   bool     // the last post read took both its cache lines, so the next may

	nextStage int
	uses      [stages]stageUse // of this member's

	copier         copier.Copier
	lent, borrowed bool // since the last Settle
}

type stageUse struct {
	last     uint64 // the latest step with data there
	filled   int    // how much of it others may still be reading
	reserved int    // how much has its memory
}

// Begin gives the board to a collective. Its signature must not change until it ends.
func (b *Board) Begin(signature *frame.Signature) { b.signature = signature }

func (b *Board) post(member int, step uint64) *post { return b.seats[member].post(step) }

func (b *Board) stageIndex(member, stage int) int { return member*b.stride + stage*b.Room }

// Prepare returns the place for the size bytes of this member's next post.
// Size is at most Room.
func (b *Board) Prepare(ctx context.Context, size int) ([]byte, error) {
	step := b.step + 1
	if step > b.floor+b.lead {
		if err := b.awaitAll(ctx, step-b.lead); err != nil {
			return nil, err
		}
	}
	if size > Inline {
		return b.prepareStage(ctx, size)
	}
	b.extent = extentOf(size, inPost)
	return b.post(b.Rank, step).data[:size], nil
}

func (b *Board) prepareStage(ctx context.Context, size int) ([]byte, error) {
	b.config.Waiter.Moving(size)
	stage, use := b.nextStage, &b.uses[b.nextStage]
	if use.last+2 <= b.floor {
		use.filled = 0
	} else if use.filled+size > b.Room {
		if err := b.awaitAll(ctx, use.last+2); err != nil {
			return nil, err
		}
		use.filled = 0
	}
	start := use.filled
	if err := b.reserveStage(stage, start+size); err != nil {
		return nil, err
	}
	use.last, use.filled = b.step+1, annex.RoundUp(start+size, hostmem.LineSize)
	if b.nextStage++; b.nextStage == b.turns {
		b.nextStage = 0
	}
	b.extent = extentOf(size, firstStage+stage).at(start)
	return b.stages[b.stageIndex(b.Rank, stage):][start : start+size : b.Room], nil
}

// awaitAll waits until every member has posted a step.
func (b *Board) awaitAll(ctx context.Context, step uint64) error {
	floor := b.step
	for member := range b.posted {
		if member == b.Rank {
			continue
		}
		if b.posted[member] < step {
			// If the member is already well past step, the next few posts need not look again.
			if ahead := step + (b.step-step)*3/4; b.post(member, ahead).stamp.Load() >= ahead {
				b.posted[member] = ahead
			} else if err := b.await(ctx, member, step); err != nil {
				return err
			}
		}
		floor = min(floor, b.posted[member])
	}
	b.floor = floor
	return nil
}

// Post publishes what Prepare returned, and returns its step.
func (b *Board) Post() uint64 { return b.publish(nil, 2) }

// fitsAtOnce reports whether data can be published with no Prepare, and if so does what that would.
func (b *Board) fitsAtOnce(data []byte) bool {
	b.extent = extentOf(len(data), inPost)
	return len(data) <= Inline && b.step < b.floor+b.lead
}

// publish first copies data into the post. It also starts to fetch, for writing,
// the post that many steps ahead, which nobody should be polling yet: a member
// that only receives may be polling the very next.
func (b *Board) publish(data []byte, ahead uint64) uint64 {
	b.step++
	step, own, signature := b.step, b.own, b.signature
	p := own.post(step)
	if len(data) > 0 {
		copy(p.data[:], data)
	}
	own.signature(step).Set(signature.Seq, signature.Digest, &signature.Call)
	p.digest, p.extent = signature.Digest, b.extent
	p.stamp.Store(step) // pairs with the loads in spin and awaitAll
	later := own.post(step + ahead)
	sys.Own(&later.data[0])
	if b.extent.isWide() {
		sys.Own(&later.data[firstLine])
	}
	own.sleepers.Wake(b.config.Host)
	return step
}

// Share posts a copy of data.
func (b *Board) Share(ctx context.Context, data []byte) (uint64, error) {
	if b.fitsAtOnce(data) {
		return b.publish(data, 2), nil
	}
	room, err := b.Prepare(ctx, len(data))
	if err != nil {
		return 0, err
	}
	b.Stage(room, data)
	return b.Post(), nil
}

// Announce posts only the size of data that travels some other way. Size is not 0.
func (b *Board) Announce(ctx context.Context, size int) (uint64, error) {
	if _, err := b.Prepare(ctx, 0); err != nil {
		return 0, err
	}
	b.extent = extentOf(size, elsewhere)
	return b.Post(), nil
}

// Stage is copy, into what Prepare returned. It may spoil the few bytes after the
// data, so a post's parts must be staged in order.
func (b *Board) Stage(room, data []byte) { b.copier.Copy(room[:cap(room)], data) }

var errOverwritten = errors.New("something has overwritten the shared segment")

// Read waits for a member's post at a step, and returns its data, which stays
// valid until this member posts the step after next. Of an announcement it returns nothing.
func (b *Board) Read(ctx context.Context, member int, step uint64) ([]byte, error) {
	b.holdBack(step)
	if err := b.await(ctx, member, step); err != nil {
		return nil, err
	}
	p := b.post(member, step)
	extent := p.extent
	b.wide = extent.isWide()
	switch size, place := extent.size(), extent.place(); {
	case p.digest != b.signature.Digest:
		return nil, b.config.Waiter.Dispute(ctx, member, *b.seats[member].signature(step))
	case extent.isInline():
		return p.data[:size], nil
	case place == onLoan:
		b.config.Waiter.Moving(size)
		return b.borrow(member, *sys.At[uintptr](p.data[:]), size)
	case place == elsewhere:
		return nil, nil
	case uint(place-firstStage) < uint(b.turns) && extent.start()+size <= b.Room:
		b.config.Waiter.Moving(size)
		return b.stages[b.stageIndex(member, place-firstStage)+extent.start():][:size], nil
	}
	return nil, errOverwritten
}

// Hear is one step in which this member posts nothing, and reads one other's post.
func (b *Board) Hear(ctx context.Context, member int) ([]byte, error) {
	step, err := b.Share(ctx, nil)
	if err != nil {
		return nil, err
	}
	return b.Read(ctx, member, step)
}

// Margin is the Inline bytes of a member's post itself, which arrive with its stamp.
// Data of up to Inline bytes lies there. Beside longer data they are free for any use.
func (b *Board) Margin(member int, step uint64) []byte { return b.post(member, step).data[:] }

// SizeOf is the size that a member posted or announced. Read must have succeeded for that step.
func (b *Board) SizeOf(member int, step uint64) int { return b.post(member, step).extent.size() }

// Meet is one step in which this member posts a copy of data and reads every
// other's post. Unless posts is nil, it puts what Read would return there, and
// data itself in this member's place.
func (b *Board) Meet(ctx context.Context, data []byte, posts [][]byte) error {
	// Small collectives are little else than this, so it does the usual case without further calls.
	if b.fitsAtOnce(data) {
		b.publish(data, 1)
	} else if _, err := b.Share(ctx, data); err != nil {
		return err
	}
	step := b.step
	b.holdBack(step)
	for member := range b.seats {
		theirs := data
		if member != b.Rank {
			p := b.post(member, step)
			var err error
			if b.spin(p, step) && p.digest == b.signature.Digest && p.extent.isInline() {
				theirs = p.data[:p.extent.size()]
				b.wide = len(theirs) > firstLine
			} else if theirs, err = b.Read(ctx, member, step); err != nil {
				return err
			}
		}
		if posts != nil {
			posts[member] = theirs
		}
	}
	b.floor = step
	return nil
}

// HasPosted reports whether a member has posted as many steps as this one.
func (b *Board) HasPosted(member int) bool { return b.post(member, b.step).stamp.Load() >= b.step }

// SignatureOf is that of a member's post at this one's step. HasPosted must be true.
func (b *Board) SignatureOf(member int) frame.Signature {
	return *b.seats[member].signature(b.step)
}

// Step is that of this member's last post.
func (b *Board) Step() uint64 { return b.step }

// AllPosted tells the board what an algorithm has learned at second hand: that
// every member has posted step.
func (b *Board) AllPosted(step uint64) { b.floor = max(b.floor, step) }

// Owes reports whether a member has yet to make a post that this one has made
// in the collective in progress.
func (b *Board) Owes(member int) bool {
	return b.post(b.Rank, b.step).digest == b.signature.Digest && !b.HasPosted(member)
}

// holdBack puts off the first look at a step's posts, if this member has turned from
// sending to receiving. The post is then likely an answer to its own, and a look that
// comes just before a post takes its line from the writer, which doubles the delay.
// At any other step a pause costs near members more than it saves far ones.
func (b *Board) holdBack(step uint64) {
	if step > b.heard+1 {
		for range min(turningPauses, b.config.Spins) {
			sys.Pause()
		}
	}
	b.heard = max(b.heard, step)
}

const turningPauses = 2

// spin waits briefly for a post, and reports whether it has come.
func (b *Board) spin(p *post, step uint64) bool {
	for spins := b.config.Spins; ; spins-- {
		if b.wide { // asking for the second line only after the stamp would double the delay
			sys.Fetch(&p.data[firstLine])
		}
		if posted := p.stamp.Load() >= step; posted || spins == 0 {
			return posted
		}
		sys.Pause()
	}
}

// await waits for a member's post.
func (b *Board) await(ctx context.Context, member int, step uint64) error {
	p := b.post(member, step)
	if !b.spin(p, step) {
		flag := hostmem.Flag{Word: &p.stamp, Target: step, Sleepers: b.seats[member].sleepers}
		if err := b.config.Waiter.Await(ctx, member, flag); err != nil {
			return err
		}
	}
	b.posted[member] = max(b.posted[member], step)
	return nil
}
