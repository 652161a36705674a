package codec

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"slices"

	kinds "github.com/shmcomm/shmcomm/internal/fault"
)

// An error is what a program sends when something has already gone wrong, so it
// is never refused. It travels as a summary, from which any rank can make a
// stand-in, followed by its typed errors: itself if its type is registered, and
// otherwise the outermost registered errors that it wraps. Each of those has its
// length in front, so that a receiver can pass over one that it cannot decode.
// The stand-in's text then says why.

// sentinels are the errors that keep their identity. A summary refers to them by position.
var sentinels = []error{
	kinds.ErrAborted, kinds.ErrPeerGone, kinds.ErrMismatch, kinds.ErrTruncated, kinds.ErrInvalid, kinds.ErrClosed,
	context.Canceled, context.DeadlineExceeded,
	io.EOF, io.ErrUnexpectedEOF, io.ErrShortWrite, io.ErrShortBuffer, io.ErrNoProgress, io.ErrClosedPipe,
	fs.ErrInvalid, fs.ErrPermission, fs.ErrExist, fs.ErrNotExist, fs.ErrClosed, fs.SkipDir, fs.SkipAll,
}

type summary struct {
	Text     string
	Sentinel int8   // one more than the position of the sentinel that the error is; or 0
	Matches  uint32 // a bit for each sentinel that errors.Is finds
	Itself   bool   // the one typed error is the error itself
	Typed    int
}

// A standIn arrives in place of an error whose type cannot.
type standIn struct {
	text    string
	wrapped []error
}

func (s *standIn) Error() string   { return s.text }
func (s *standIn) Unwrap() []error { return s.wrapped }

var standInType = reflect.TypeFor[*standIn]()

// lengthSize is the size of the length in front of a typed error.
const lengthSize = 4

func summarize(err error) (s summary, typed []error) {
	if i := slices.Index(sentinels, err); i >= 0 {
		return summary{Sentinel: int8(i + 1)}, nil
	}
	s.Itself = isRegistered(err)
	if s.Itself {
		typed = []error{err}
	}
	defer func() {
		s.Typed = len(typed)
		// The methods of a nil pointer tend to panic, and fmt has words for that.
		if recover() != nil && s.Text == "" {
			s.Text = fmt.Sprint(err)
		}
	}()
	s.Text = err.Error()
	for i, sentinel := range sentinels {
		if errors.Is(err, sentinel) {
			s.Matches |= 1 << i
		}
	}
	return s, registeredIn(err)
}

func isRegistered(err error) bool {
	_, missing := spell(nil, reflect.TypeOf(err))
	return missing == nil
}

// registeredIn returns the outermost errors of registered types in err's tree.
func registeredIn(err error) (found []error) {
	if err != nil && isRegistered(err) {
		return []error{err}
	}
	switch err := err.(type) {
	case interface{ Unwrap() error }:
		return registeredIn(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, wrapped := range err.Unwrap() {
			found = append(found, registeredIn(wrapped)...)
		}
	}
	return found
}

// noteLoss makes sure that a type is not lost in silence.
func (s *summary) noteLoss(failure *fault) {
	s.Text += fmt.Sprintf(" (its type was lost on the way: %v)", failure.in("carry", reflect.TypeFor[error]()))
}

// error writes an error that is inside an interface.
func (e *encoder) error(err error, depth int) *fault {
	s, typed := summarize(err)
	start, followed, nested := e.out.Len(), e.followed, e.inError
	e.inError = true
	failure := catch(func() *fault { return e.summaryAndTyped(s, typed, depth) })
	e.inError = nested
	// Only the outermost error makes do with less, so that a walk never goes on inside a cycle.
	if failure == nil || nested {
		return failure
	}
	e.out.Truncate(start)
	e.followed = followed
	s.Itself, s.Typed = false, 0
	s.noteLoss(failure)
	return e.summaryAndTyped(s, nil, depth)
}

func (e *encoder) summaryAndTyped(s summary, typed []error, depth int) *fault {
	if failure := e.copyOf(reflect.ValueOf(s), depth); failure != nil {
		return failure
	}
	for _, err := range typed {
		e.out.Write(make([]byte, lengthSize))
		start := e.out.Len()
		if failure := e.typed(reflect.ValueOf(err), depth); failure != nil {
			return failure
		}
		binary.LittleEndian.PutUint32(e.out.Bytes()[start-lengthSize:], uint32(e.out.Len()-start))
	}
	return nil
}

// error reads, into result, what the encoder's method of that name wrote.
func (d *decoder) error(result *error, depth int) *fault {
	var s summary
	if failure := d.into(reflect.ValueOf(&s).Elem(), depth); failure != nil {
		return failure
	}
	switch {
	case s.Sentinel < 0 || int(s.Sentinel) > len(sentinels):
		return fail(errDamaged)
	case s.Sentinel > 0:
		*result = sentinels[s.Sentinel-1]
		return nil
	}
	var wrapped []error
	for range s.Typed {
		length := d.in.Next(lengthSize)
		if len(length) < lengthSize || uint64(binary.LittleEndian.Uint32(length)) > uint64(d.in.Len()) {
			return fail(errDamaged)
		}
		var typed error
		switch failure := d.typedError(&typed, d.in.Next(int(binary.LittleEndian.Uint32(length))), depth); {
		case failure != nil:
			s.noteLoss(failure)
		case s.Itself:
			*result = typed
			return nil
		default:
			wrapped = append(wrapped, typed)
		}
	}
	for i, sentinel := range sentinels {
		if s.Matches&(1<<i) != 0 {
			wrapped = append(wrapped, sentinel)
		}
	}
	*result = &standIn{s.Text, wrapped}
	return nil
}

// typedError decodes data into result, and leaves d's own input as it was.
func (d *decoder) typedError(result *error, data []byte, depth int) *fault {
	rest := d.in
	d.in = *bytes.NewBuffer(data)
	failure := catch(func() *fault { return d.dynamic(reflect.ValueOf(result).Elem(), depth+1) })
	d.in = rest
	return failure
}

// catch turns a marshaler's panic into a fault.
func catch(walk func() *fault) (failure *fault) {
	defer func() {
		if value := recover(); value != nil {
			failure = fail(fmt.Errorf("panic: %v", value))
		}
	}()
	return walk()
}
