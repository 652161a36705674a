package comm

import (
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
	b := engine.Buffer{Count: 1, Type: info}
	var err error
	switch {
	case c == nil:
		err = fault.ErrNilComm
	case info.Plain && c.group().TrySend(sys.BytesOf(&v), 1, info, to, tag):
		return nil
	case info.Plain:
		pooled := plainBuffer(info.Size)
		defer plainBuffers.Put(pooled)
		b.Bytes = *pooled
		copy(b.Bytes, sys.BytesOf(&v))
	case info.Element != nil:
		b = sliceBuffer(v, info)
		if !b.Nil && c.group().TrySend(b.Bytes, b.Count, b.Type, to, tag) {
			return nil
		}
	default:
		b.Bytes, err = datatype.Encode(v)
	}
	if err == nil {
		err = c.group().Send(ctx, name, &b, to, tag)
	}
	return c.wrap(name, to, err)
}

func sliceBuffer[S any](s S, info *datatype.Info) engine.Buffer {
	b := engine.Buffer{Type: info.Element}
	b.Bytes, b.Count, b.Nil = sys.SliceBytes(&s, info.Element.Size)
	return b
}

// RecvValue receives one value. With a slice of pointer-free elements as T, it
// also takes a [Send] of those, of any length. From [NoRank] it gives the zero value.
func RecvValue[T any](ctx context.Context, c *Comm, from, tag int) (T, Status, error) {
	var v T
	var status engine.Status
	info := datatype.Of[T]()
	err := datatype.Check(info)
	switch {
	case c == nil:
		err = fault.ErrNilComm
	case err != nil:
	case info.Plain:
		v, status, err = recvPlain[T](ctx, c.group(), info, from, tag)
	case info.Element != nil:
		v, status, err = recvSlice[T](ctx, c.group(), info, from, tag)
	default:
		v, status, err = recvEncoded[T](ctx, c.group(), info, from, tag)
	}
	s, err := result(c.group(), recvValue, from, status, err)
	return v, s, err
}

const recvValue = "RecvValue"

func recvPlain[T any](ctx context.Context, g *engine.Group, info *datatype.Info, from, tag int) (v T, status engine.Status, err error) {
	pooled := plainBuffer(info.Size)
	defer plainBuffers.Put(pooled)
	status, err = g.Recv(ctx, recvValue, &engine.Buffer{Bytes: *pooled, Count: 1, Type: info}, nil, from, tag)
	switch {
	case err != nil || from == NoRank:
	case status.Count == 0:
		err = fault.New(ErrMismatch, "rank %d sent 0 × %s with tag %d, but this receive takes one", status.Source, info.Type, status.Tag)
	default:
		copy(sys.BytesOf(&v), *pooled)
	}
	return v, status, err
}

func recvSlice[S any](ctx context.Context, g *engine.Group, info *datatype.Info, from, tag int) (S, engine.Status, error) {
	var s, none S
	allocate := func(count, _ int) []byte { return datatype.MakeSlice(&s, info, count) }
	status, err := g.Recv(ctx, recvValue, &engine.Buffer{Type: info.Element}, allocate, from, tag)
	if err != nil || status.Nil() {
		return none, status, err
	}
	return s, status, nil
}

func recvEncoded[T any](ctx context.Context, g *engine.Group, info *datatype.Info, from, tag int) (v T, status engine.Status, err error) {
	var data []byte
	allocate := func(_, size int) []byte {
		data = make([]byte, size)
		return data
	}
	if status, err = g.Recv(ctx, recvValue, &engine.Buffer{Type: info}, allocate, from, tag); err == nil && from != NoRank {
		v, err = datatype.Decode[T](data)
	}
	return v, status, err
}
