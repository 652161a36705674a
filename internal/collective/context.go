package collective

import (
	"context"
	"errors"
	"slices"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A Context is one collective in flight: its signature, its messages and its
// scratch memory. It is for the goroutine that made the call, until End.
type Context struct {
	// Bytes is how much of the caller's data the call moves, for -trace and -stats.
	Bytes int

	comm     *Comm
	core     engine.Collective
	everyone Team
	root     int // negative if it has none
	scratch  [scratchUses][]byte
	parts    [partsUses][][]byte

	held, outgoing Bundle
	early          Early
}

// Begin starts a collective on c, once those that were started before it
// are over. If it succeeds, the caller must call End.
func (c *Comm) Begin(ctx context.Context, call *Call) (*Context, error) {
	return c.beginAfter(ctx, c.agenda, call)
}

func (c *Comm) beginAfter(ctx context.Context, after *engine.Agenda, call *Call) (*Context, error) {
	var words engine.Call
	call.pack(&words, c.shape.Forced)
	x := c.context
	if err := c.group.Begin(ctx, &x.core, &words, after); err != nil {
		return nil, err
	}
	x.begin(call)
	return x, nil
}

func (x *Context) begin(call *Call) {
	x.Bytes, x.root = call.Bytes, -1
	if call.Kind.Rooted {
		x.root = call.Root
	}
	if b := x.comm.board; b != nil {
		b.Begin(x.core.Signature())
	}
}

// End finishes the collective. An error that is not a Refusal breaks the communicator.
func (x *Context) End(err error) {
	if err != nil {
		if _, agreed := err.(Refusal); agreed {
			err = nil
		} else if x.comm.board != nil {
			x.comm.board.RecallLoans()
		}
	}
	x.core.End(err, x.root, x.Bytes)
}

// A Refusal is a failure that every rank has agreed on, so that it need not
// break the communicator.
type Refusal struct {
	Err   error
	group *engine.Group // of the collective, which Run fills in
}

func (r Refusal) Error() string           { return r.Err.Error() }
func (r Refusal) Unwrap() error           { return r.Err }
func (r Refusal) AgreedBy() *engine.Group { return r.group }

var errPanicked = errors.New("it panicked in a collective")

// Run makes body one collective on c, which may be nil. It checks the call inside the
// collective, so that a mistake on one rank breaks c and no peer waits for ever. So does a panic.
func (c *Comm) Run(ctx context.Context, call *Call, body func(*Context) error) error {
	if c == nil {
		return fault.ErrNilComm
	}
	return c.runAfter(ctx, c.agenda, call, body)
}

// runAfter takes a nil agenda for a call whose turn it is.
func (c *Comm) runAfter(ctx context.Context, after *engine.Agenda, call *Call, body func(*Context) error) (err error) {
	x, err := c.beginAfter(ctx, after, call)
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
func (x *Context) Rank() int   { return x.comm.group.Rank() }
func (x *Context) Size() int   { return x.comm.group.Size() }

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
	err := x.core.Complete(ctx)
	if length, ok := err.(*engine.LengthError); ok {
		return x.LengthMismatch(length.Member, length.Sent, length.Expected)
	}
	return err
}

// owes reports whether a rank has yet to make a post that this one has made.
func (x *Context) owes(rank int) bool {
	member, onBoard := slices.BinarySearch(x.comm.topology.Local(), rank)
	return onBoard && x.comm.board.Owes(member)
}

// unread shows the calls of the two members beside this one on the board. If any members' calls
// differ, so do those of two that are side by side, and the later of them to close sees it.
func (x *Context) unread(compare func(rank int, theirs hostmem.Signature)) {
	b := x.comm.board
	for _, member := range [...]int{b.Rank - 1, b.Rank + 1} {
		if 0 <= member && member < b.Size && b.HasPosted(member) {
			compare(x.comm.topology.Local()[member], b.SignatureOf(member))
		}
	}
}

// A boardWaiter lets the board wait through the engine.
type boardWaiter Context

func (w *boardWaiter) Await(ctx context.Context, member int, flag hostmem.Flag) error {
	return w.core.Await(ctx, w.comm.topology.Local()[member], flag)
}

func (w *boardWaiter) Dispute(ctx context.Context, member int, theirs hostmem.Signature) error {
	return w.core.Dispute(ctx, w.comm.topology.Local()[member], theirs)
}
