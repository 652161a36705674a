package collective

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/shmcomm/shmcomm/internal/board"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A Context is one collective in flight: its signature, its messages, its board and its scratch
// memory. It is for one collective at a time. A communicator has one, and one for each channel.
type Context struct {
	// Bytes is how much of the caller's data the call moves, for -trace and -stats.
	Bytes int

	comm  *Comm
	board *board.Board // nil if no other member shares the segment
	batch
	idle *runner // the last that it had

	seq   uint64        // of its latest collective, under the lock
	ended atomic.Uint64 // seq, once that has ended; stored without the lock

	began    time.Duration // by the engine's Clock
	everyone Team
	root     int // negative if it has none
	scratch  [scratchUses][]byte
	parts    [partsUses][][]byte

	held, outgoing Bundle
}

func newContext(c *Comm, tag int) *Context {
	x := &Context{comm: c}
	x.group, x.tag = c.group, tag
	x.everyone = Team{Context: x, Rank: c.group.Rank(), Size: c.group.Size()}
	return x
}

func (x *Context) setBoard(b *board.Board) {
	if x.board, x.owes = b, x.owesPost; x.comm.shape.Board {
		x.everyone.Board = b
	}
}

func (x *Context) isRunning() bool { return x.ended.Load() != x.seq }

// Begin starts a collective on c, once those that were started before it
// are over. If it succeeds, the caller must call End.
func (c *Comm) Begin(ctx context.Context, call *Call) (*Context, error) {
	x, e := c.context, c.group.engine
	e.Lock()
	for c.messages.Err != nil || !c.queue.isClear() || x.isRunning() || e.Host.HasNews() {
		e.Unlock()
		if err := c.prepare(ctx); err != nil {
			return nil, err
		}
		e.Lock()
	}
	x.numberLocked(call)
	e.Unlock()
	x.begin(call)
	return x, nil
}

// numberLocked adds call to the history, as x's collective.
func (x *Context) numberLocked(call *Call) {
	var words frame.Call
	call.pack(&words, x.comm.shape.Forced)
	h := &x.group.history
	x.signature = h.add(&words)
	if x.seq = h.seq; len(h.questions) > 0 {
		x.group.answerQuestionsLocked()
	}
}

func (x *Context) begin(call *Call) {
	x.Bytes, x.root, x.began = call.Bytes, -1, x.group.engine.Clock()
	if call.Kind.Rooted {
		x.root = call.Root
	}
	if x.board != nil {
		x.board.Begin(x.signature)
	}
}

// prepare waits for the pending collectives, and then says why no other may begin, if none may.
func (c *Comm) prepare(ctx context.Context) (err error) {
	g := c.group
	g.engine.Lock()
	defer g.engine.Unlock()
	for err == nil && !c.queue.isClear() {
		err = c.queue.current().drainLocked(ctx)
	}
	if err == nil || g.Err != nil {
		return g.refuseCallLocked()
	}
	g.BreakLocked(err)
	return err
}

func (g *Group) refuseCallLocked() error {
	if g.Err == nil && g.contexts[0].isRunning() {
		err := fault.New(fault.ErrInvalid, "another goroutine is in %s on %s: give each its own communicator, from Dup", describe(g.history.latest().Call), g.Name())
		g.BreakLocked(err)
		return err
	}
	return g.ReachLocked(engine.NoRank)
}

// End finishes the collective. An error that is not a Refusal breaks the communicator.
func (x *Context) End(err error) {
	g := x.group
	e := g.engine
	if x.began != 0 {
		g.Record(x.began, nameOf(x.signature.Call), x.root, engine.AnyTag, x.Bytes, engine.Status{})
	}
	if _, agreed := err.(Refusal); err != nil && !agreed {
		if x.board != nil {
			x.board.RecallLoans()
		}
		e.Lock()
		g.BreakLocked(err)
		x.dropLocked()
		e.Unlock()
	}
	// Closing stores and loads these the other way round, so one of the two releases the group.
	x.ended.Store(x.seq)
	if x.comm.messages.Closed.Load() {
		e.Lock()
		g.releaseIfIdleLocked()
		e.Unlock()
	}
}

// A Refusal is a failure that every rank has agreed on, so that it need not
// break the communicator.
type Refusal struct {
	Err   error
	group *Group // of the collective, which Run fills in
}

func (r Refusal) Error() string    { return r.Err.Error() }
func (r Refusal) Unwrap() error    { return r.Err }
func (r Refusal) AgreedBy() *Group { return r.group }

var errPanicked = errors.New("it panicked in a collective")

// Run makes body one collective on c, which may be nil. It checks the call inside the
// collective, so that a mistake on one rank breaks c and no peer waits for ever. So does a panic.
func (c *Comm) Run(ctx context.Context, call *Call, body func(*Context) error) (err error) {
	if c == nil {
		return fault.ErrNilComm
	}
	x, err := c.Begin(ctx, call)
	if err != nil {
		return err
	}
	defer func() { x.End(err) }()
	if err = call.check(c.group); err != nil {
		return err
	}
	err = errPanicked
	err = body(x)
	if refusal, agreed := err.(Refusal); agreed {
		refusal.group = c.group
		return refusal
	}
	return err
}

func (x *Context) Comm() *Comm { return x.comm }
func (x *Context) Rank() int   { return x.comm.messages.Rank() }
func (x *Context) Size() int   { return x.comm.messages.Size() }

// Room is the most that a post can hold, whether or not this rank has a board.
func (x *Context) Room() int { return x.comm.shape.Room }

// Segment is the size of the pieces in which messages of collectives stream.
func (x *Context) Segment() int { return x.comm.shape.Segment() }

// A ScratchUse names one of a Context's buffers. Uses that can be live at once have their own.
type ScratchUse int

const (
	Incoming ScratchUse = iota
	Ahead
	Partial
	BetweenLevels
	Packed
	Offsets
	Value
	scratchUses
)

// Scratch returns size bytes that the collective may use as it likes. Keep size
// within a few Segments, since the buffer is kept for later calls.
func (x *Context) Scratch(use ScratchUse, size int) []byte {
	if cap(x.scratch[use]) < size {
		x.scratch[use] = sys.Aligned(size)
	}
	return x.scratch[use][:size]
}

// A PartsUse is a ScratchUse for lists of buffers.
type PartsUse int

const (
	Sources PartsUse = iota
	Arguments
	partsUses
)

// Parts is Scratch for a list of n buffers. The caller clears any that are the user's.
func (x *Context) Parts(use PartsUse, n int) [][]byte {
	if cap(x.parts[use]) < n {
		x.parts[use] = make([][]byte, n)
	}
	return x.parts[use][:n]
}

// Complete waits for the messages that teams have started. After an error the
// collective must end.
func (x *Context) Complete(ctx context.Context) error {
	x.trace(Completes, Nobody, 0)
	err := x.complete(ctx)
	if length, ok := err.(*engine.LengthError); ok {
		return x.LengthMismatch(length.Member, length.Sent, length.Expected)
	}
	return err
}

// owesPost reports whether a rank has yet to make a post that this one has made.
func (x *Context) owesPost(rank int) bool {
	member, onBoard := slices.BinarySearch(x.comm.topology.Local(), rank)
	return onBoard && x.board.Owes(member)
}

// compareUnreadLocked compares the calls of the two members beside this one on the board. If any members' calls
// differ, so do those of two that are side by side, and the later of them to close sees it.
func (x *Context) compareUnreadLocked() {
	b := x.board
	for _, member := range [...]int{b.Rank - 1, b.Rank + 1} {
		if 0 <= member && member < b.Size && b.Step() > 0 && b.HasPosted(member) {
			x.group.CompareLocked(x.comm.topology.Local()[member], b.SignatureOf(member))
		}
	}
}

// A boardWaiter lets the board wait through the engine.
type boardWaiter Context

func (w *boardWaiter) Await(ctx context.Context, member int, flag hostmem.Flag) error {
	return w.await(ctx, w.comm.topology.Local()[member], flag)
}

func (w *boardWaiter) Dispute(ctx context.Context, member int, theirs frame.Signature) error {
	w.group.engine.Lock()
	defer w.group.engine.Unlock()
	return w.disputeLocked(ctx, w.comm.topology.Local()[member], theirs)
}

func (w *boardWaiter) Moving(size int) { w.moving(size) }
