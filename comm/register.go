package comm

import (
	"fmt"
	"reflect"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/datatype/codec"
)

// Register lets a T travel inside an interface, in [SendValue] and every other
// call that takes any value. It covers pointers to T and slices and maps of it
// too, and each arrives as the type that was sent; Register[*T] does the same.
// Predeclared types, [time.Time] and [time.Duration] need no registering. Each
// instance of a generic type is a type of its own.
//
// Both the sender and the receiver must call it first; an init function is a good
// place. A type goes by its import path and name. Sending an unregistered one is
// [ErrInvalid]. Receiving one, or one whose structure differs from the sender's,
// is [ErrMismatch]. Each error names the type.
//
// Register may be called again, and from any goroutine. It panics if another type
// of the same name is registered, as one declared in another function can be.
func Register[T any]() {
	if err := codec.Register(reflect.TypeFor[T]()); err != nil {
		panic(fmt.Errorf("comm.Register[%v]: %w: %w", reflect.TypeFor[T](), ErrInvalid, err))
	}
}

// RegisterCodec makes a T travel as the bytes that marshal gives, wherever it
// lies in a value. It is for another package's type that has unexported fields,
// such as a protobuf message or a matrix. It takes the place of T's own
// marshalers, and also does what [Register] does.
//
// A codec for T serves *T too, but one for *T does not serve a T that is held by
// value. A nil T arrives as nil, without a call. The functions may be called from
// several goroutines at once, and unmarshal may keep its argument.
//
// Both the sender and the receiver must call it first. T then matches by import
// path and name, not by structure, and a rank without the codec gets an error.
// The functions themselves cannot be compared between ranks.
//
// RegisterCodec may be called again with the same functions, from any goroutine;
// the first call stands. It panics if a function is nil, if T has another codec, or
// as Register does. It also panics if T always travels its own way: a pointer-free
// type, a slice of those, or one made only of types that need no registering.
func RegisterCodec[T any](marshal func(T) ([]byte, error), unmarshal func([]byte) (T, error)) {
	if err := datatype.RegisterCodec(marshal, unmarshal); err != nil {
		panic(fmt.Errorf("comm.RegisterCodec[%v]: %w: %w", reflect.TypeFor[T](), ErrInvalid, err))
	}
}
