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
	//
	// A death fails one such receive or probe on each communicator, with [ErrPeerGone]
	// and the dead rank as the [OpError]'s Peer. The rest wait on for the living, and
	// messages that have arrived come first. Once the other ranks have all gone,
	// a call that would wait fails likewise, with [NoRank] as its Peer.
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
	return c.send(ctx, "Send", &engine.Message{Data: sys.Bytes(src), Count: len(src), Type: datatype.Of[T](), Peer: to, Tag: tag})
}

// Ssend is a [Send] that returns only once a receive has matched it, whatever its size.
// So a sender cannot run ahead, and a program that relies on buffering deadlocks at once.
//
// If it is cancelled while its receiver is stopped and a later message to that rank
// is on its way, it may be unable to take itself back, and then it breaks the communicator.
func Ssend[T any](ctx context.Context, c *Comm, src []T, to, tag int) error {
	return c.send(ctx, "Ssend", &engine.Message{Data: sys.Bytes(src), Count: len(src), Type: datatype.Of[T](), Peer: to, Tag: tag, Synchronous: true})
}

func (c *Comm) send(ctx context.Context, name string, m *engine.Message) error {
	if c == nil || !m.Type.Plain {
		return c.wrap(name, m.Peer, c.unfit(m.Type, "comm.SendValue"))
	}
	return c.wrap(name, m.Peer, c.messages().Send(ctx, name, m))
}

// Recv receives a message into the start of dst. If it is of another type
// ([ErrMismatch]) or too long ([ErrTruncated]), the message is dropped, the
// status describes it, and dst is untouched.
func Recv[T any](ctx context.Context, c *Comm, dst []T, from, tag int) (Status, error) {
	return c.recv(ctx, &engine.Message{Data: sys.Bytes(dst), Count: len(dst), Type: datatype.Of[T](), Peer: from, Tag: tag})
}

func (c *Comm) recv(ctx context.Context, m *engine.Message) (Status, error) {
	if c == nil || !m.Type.Plain {
		return Status{}, c.wrap("Recv", m.Peer, c.unfit(m.Type, "comm.RecvValue"))
	}
	status, err := c.messages().Recv(ctx, "Recv", m)
	if err == nil {
		return statusOf(status), nil
	}
	return result(c.messages(), "Recv", m.Peer, status, err)
}

// Sendrecv does a [Send] and a [Recv] with one tag at once, so that ranks in a
// ring cannot all wait for each other. The slices must not overlap.
func Sendrecv[T any](ctx context.Context, c *Comm, dst []T, from int, src []T, to, tag int) (Status, error) {
	var in, out engine.Message
	elements := datatype.Of[T]()
	in.Data, in.Count, in.Type, in.Peer, in.Tag = sys.Bytes(dst), len(dst), elements, from, tag
	out.Data, out.Count, out.Type, out.Peer, out.Tag = sys.Bytes(src), len(src), elements, to, tag
	return c.sendrecv(ctx, &in, &out)
}

func (c *Comm) sendrecv(ctx context.Context, in, out *engine.Message) (Status, error) {
	if c == nil || !in.Type.Plain {
		return Status{}, c.wrap("Sendrecv", in.Peer, c.unfit(in.Type, "comm.SendValue and comm.RecvValue"))
	}
	status, err := c.messages().Sendrecv(ctx, in, out)
	if err == nil {
		return statusOf(status), nil
	}
	return result(c.messages(), "Sendrecv", in.Peer, status, err)
}

// Probe waits for a message and describes it without receiving it. It reserves
// nothing: another goroutine may take the message first, or its send be cancelled.
func Probe(ctx context.Context, c *Comm, from, tag int) (Status, error) {
	if c == nil {
		return Status{}, c.wrap("Probe", from, fault.ErrNilComm)
	}
	status, err := c.messages().Probe(ctx, from, tag)
	return result(c.messages(), "Probe", from, status, err)
}

// TryProbe is [Probe] without the wait. It reports whether there is a message.
// From [AnySource] it just finds none once the other ranks have gone, and each death has been reported.
func TryProbe(c *Comm, from, tag int) (Status, bool, error) {
	if c == nil {
		return Status{}, false, c.wrap("TryProbe", from, fault.ErrNilComm)
	}
	status, found, err := c.messages().TryProbe(from, tag)
	return statusOf(status), found, c.wrap("TryProbe", from, err)
}
