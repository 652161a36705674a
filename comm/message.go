package comm

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// These lie far from -1, so that a stray rank-1 is [ErrInvalid] and not a
// wildcard. Tags run from 0 to 1<<31 - 1.
const (
	// AnySource receives from whichever rank sends first.
	AnySource = engine.AnySource
	// AnyTag receives a message whatever its tag.
	AnyTag = engine.AnyTag
	// NoRank is a peer with which nothing happens, as at the edge of a grid.
	NoRank = engine.NoRank
)

// Status describes a message.
type Status struct {
	Source, Tag int
	Count       int // in the sender's elements; 1 for an encoded value
}

func statusOf(s engine.Status) Status { return Status{s.Source, s.Tag, s.Count} }

// result names the sender in an error about a message that matched.
func result(g *engine.Group, name string, from int, s engine.Status, err error) (Status, error) {
	if err == nil {
		return statusOf(s), nil
	}
	if s.Matched() {
		from = s.Source
	}
	return statusOf(s), opError(g, name, from, err)
}

// unfit is the error of a slice call on a nil communicator, or on elements that
// are not plain. Instead is the call for those.
func (c *Comm) unfit(elements *datatype.Info, instead string) error {
	if c == nil {
		return fault.ErrNilComm
	}
	return datatype.NotPlain(elements, instead)
}

// Each slice call hands over to a function that is not generic: generic code is
// compiled in the user's package, where little of this module can be inlined.

// Send sends src to a rank, which may be this one, and returns when src may be
// used again. Up to 4 KiB it does not wait for the receive, as long as this rank's
// unreceived messages total under 64 MiB, though it may for room or a connection.
func Send[T any](ctx context.Context, c *Comm, src []T, to, tag int) error {
	elements := datatype.Of[T]()
	if c != nil && elements.Plain && c.group().TrySend(sys.Bytes(src), len(src), elements, to, tag) {
		return nil
	}
	return c.send(ctx, "Send", &engine.Buffer{Bytes: sys.Bytes(src), Count: len(src), Type: elements}, to, tag)
}

// Ssend is a [Send] that returns only once a receive has matched it, whatever its size.
// So a sender cannot run ahead, and a program that relies on buffering deadlocks at once.
//
// If it is cancelled while its receiver is stopped and a later message to that rank
// is on its way, it may be unable to take itself back, and then it breaks the communicator.
func Ssend[T any](ctx context.Context, c *Comm, src []T, to, tag int) error {
	return c.send(ctx, "Ssend", &engine.Buffer{Bytes: sys.Bytes(src), Count: len(src), Type: datatype.Of[T](), Synchronous: true}, to, tag)
}

func (c *Comm) send(ctx context.Context, name string, b *engine.Buffer, to, tag int) error {
	if c == nil || !b.Type.Plain {
		return c.wrap(name, to, c.unfit(b.Type, "comm.SendValue"))
	}
	return c.wrap(name, to, c.group().Send(ctx, name, b, to, tag))
}

// Recv receives a message into the start of dst. If it is of another type
// ([ErrMismatch]) or too long ([ErrTruncated]), the message is dropped, the
// status describes it, and dst is untouched.
func Recv[T any](ctx context.Context, c *Comm, dst []T, from, tag int) (Status, error) {
	elements := datatype.Of[T]()
	if c != nil && elements.Plain {
		if status := c.group().TryRecv(sys.Bytes(dst), len(dst), elements, from, tag); status.Matched() {
			return statusOf(status), nil
		}
	}
	return c.recv(ctx, &engine.Buffer{Bytes: sys.Bytes(dst), Count: len(dst), Type: elements}, from, tag)
}

func (c *Comm) recv(ctx context.Context, b *engine.Buffer, from, tag int) (Status, error) {
	if c == nil || !b.Type.Plain {
		return Status{}, c.wrap("Recv", from, c.unfit(b.Type, "comm.RecvValue"))
	}
	status, err := c.group().Recv(ctx, "Recv", b, nil, from, tag)
	if err == nil {
		return statusOf(status), nil
	}
	return result(c.group(), "Recv", from, status, err)
}

// Sendrecv does a [Send] and a [Recv] with one tag at once, so that ranks in a
// ring cannot all wait for each other. The slices must not overlap.
func Sendrecv[T any](ctx context.Context, c *Comm, dst []T, from int, src []T, to, tag int) (Status, error) {
	var in, out engine.Buffer
	elements := datatype.Of[T]()
	in.Bytes, in.Count, in.Type = sys.Bytes(dst), len(dst), elements
	out.Bytes, out.Count, out.Type = sys.Bytes(src), len(src), elements
	return c.sendrecv(ctx, &in, from, &out, to, tag)
}

func (c *Comm) sendrecv(ctx context.Context, in *engine.Buffer, from int, out *engine.Buffer, to, tag int) (Status, error) {
	if c == nil || !in.Type.Plain {
		return Status{}, c.wrap("Sendrecv", from, c.unfit(in.Type, "comm.SendValue and comm.RecvValue"))
	}
	status, err := c.group().Sendrecv(ctx, in, from, out, to, tag)
	if err == nil {
		return statusOf(status), nil
	}
	return result(c.group(), "Sendrecv", from, status, err)
}

// Probe waits for a message and describes it without receiving it. It reserves
// nothing: another goroutine may take the message first, or its send be cancelled.
func Probe(ctx context.Context, c *Comm, from, tag int) (Status, error) {
	if c == nil {
		return Status{}, c.wrap("Probe", from, fault.ErrNilComm)
	}
	status, err := c.group().Probe(ctx, from, tag)
	return result(c.group(), "Probe", from, status, err)
}

// TryProbe is [Probe] without the wait. It reports whether there is a message.
// From [AnySource] it just finds none once the other ranks have left; a death is an error.
func TryProbe(c *Comm, from, tag int) (Status, bool, error) {
	if c == nil {
		return Status{}, false, c.wrap("TryProbe", from, fault.ErrNilComm)
	}
	status, found, err := c.group().TryProbe(from, tag)
	return statusOf(status), found, c.wrap("TryProbe", from, err)
}
