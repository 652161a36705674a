package comm

import (
	"cmp"
	"context"
	"sync"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A plain value passes through a pooled buffer, since a message's memory must
// be on the heap and moving the value there would be an allocation.
var plainBuffers = sync.Pool{New: func() any { return new([]byte) }}

func plainBuffer(size int) *[]byte {
	b := plainBuffers.Get().(*[]byte)
	if cap(*b) < size {
		*b = make([]byte, size)
	}
	*b = (*b)[:size]
	return b
}

// SendValue sends one value of any type. A pointer-free value, or a slice of
// them, travels as bytes, just as with [Send]. Any other is encoded, through
// its binary or text marshaler if it has one. A value that would not arrive
// intact is [ErrInvalid]: one that holds a func, a channel or a cycle, an
// unexported field in a struct that needs encoding (see [RegisterCodec]), or an
// unregistered type inside an interface (see [Register]).
//
// Types match by structure. That includes the names and order of a struct's fields, and
// the format of a 16-bit float, but not the names of types, nor tags. So a
// struct{ Lat, Lon float64 } that is received as a struct{ Lon, Lat float64 } is [ErrMismatch].
// Only a type that travels through its marshaler or a codec matches by import path and name.
//
// An error always travels, whether v is one or holds one in an error or an any.
// One of a registered type arrives as itself, and so does a sentinel of this
// package, context, io or io/fs. Any other keeps its text, what [errors.Is] says
// of those sentinels, and the registered errors that it wraps. If a registered
// error cannot be encoded, or the receiver has not registered it, it arrives like
// any other, with the reason after its text.
func SendValue[T any](ctx context.Context, c *Comm, v T, to, tag int) error {
	const name = "SendValue"
	info := datatype.Of[T]()
	m := engine.Message{Count: 1, Type: info, Peer: to, Tag: tag}
	var err error
	switch {
	case c == nil:
		err = fault.ErrNilComm
	case info.Plain:
		pooled := plainBuffer(info.Size)
		defer plainBuffers.Put(pooled)
		m.Data = *pooled
		copy(m.Data, sys.BytesOf(&v))
	case info.Element != nil:
		m.Type = info.Element
		m.Data, m.Count, m.Nil = sliceBytes(v, info.Element.Size)
	default:
		m.Data, err = datatype.Encode(v)
	}
	if err == nil {
		err = c.messages().Send(ctx, name, &m)
	}
	return c.wrap(name, to, err)
}

// sliceBytes has a copy of s, so that only that may move to the heap.
func sliceBytes[S any](s S, elementSize int) (b []byte, count int, isNil bool) {
	return sys.SliceBytes(&s, elementSize)
}

// RecvValue receives one value. With a slice of pointer-free elements as T, it
// also takes a [Send] of those, of any length. From [NoRank] it gives the zero value.
func RecvValue[T any](ctx context.Context, c *Comm, from, tag int) (T, Status, error) {
	const name = "RecvValue"
	var v T
	info := datatype.Of[T]()
	m := engine.Message{Count: 1, Type: cmp.Or(info.Element, info), Peer: from, Tag: tag, Extra: &allocating}
	if c == nil {
		return v, Status{}, c.wrap(name, from, fault.ErrNilComm)
	}
	if info.Plain {
		pooled := plainBuffer(info.Size)
		defer plainBuffers.Put(pooled)
		m.Data, m.Extra = *pooled, nil
	} else if err := datatype.Check(info); err != nil {
		return v, Status{}, c.wrap(name, from, err)
	}
	status, err := c.messages().Recv(ctx, name, &m)
	switch {
	case err != nil || from == NoRank:
	case info.Plain && status.Count == 0:
		err = fault.New(ErrMismatch, "rank %d sent 0 × %s with tag %d, but this receive takes one", status.Source, info.Type, status.Tag)
	case info.Plain:
		copy(sys.BytesOf(&v), m.Data)
	case info.Element == nil:
		v, err = datatype.Decode[T](m.Data)
	case !status.Nil():
		v = sys.SliceOf[T](m.Data, status.Count)
	}
	s, err := result(c.messages(), name, from, status, err)
	return v, s, err
}

// allocating makes a receive's buffer. Go aligns bytes for any elements that they are a whole number of.
var allocating = engine.Extra{Allocate: func(size int) []byte { return make([]byte, size) }}
