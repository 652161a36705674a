package datatype

import (
	"encoding/binary"
	"reflect"

	"github.com/shmcomm/shmcomm/internal/datatype/codec"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// NotPlain is the error of a slice call on elements that hold pointers.
// Instead is the call that takes them.
func NotPlain(info *Info, instead string) error {
	return fault.New(fault.ErrInvalid, "%s holds pointers, so it cannot travel as bytes: use %s", info.Type, instead)
}

// Check says why no value of a type can travel, if none can.
func Check(info *Info) error {
	if info.Plain || info.Element != nil {
		return nil
	}
	return invalid(codec.Check(info.Type))
}

func invalid(err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.ErrInvalid, "%v", err)
}

// Encode is for a value that is neither plain nor a slice of plain values.
func Encode[T any](v T) ([]byte, error) {
	data, err := codec.Encode(v)
	return data, invalid(err)
}

// Decode undoes Encode.
func Decode[T any](data []byte) (T, error) {
	v, err := codec.Decode[T](data)
	if err != nil {
		return v, fault.New(fault.ErrMismatch, "%v", err)
	}
	return v, nil
}

// MakeSlice sets *p, a slice of plain values, to count new ones, and returns their memory.
func MakeSlice[S any](p *S, info *Info, count int) []byte {
	reflect.ValueOf(p).Elem().Set(reflect.MakeSlice(info.Type, count, count))
	b, _, _ := sys.SliceBytes(p, info.Element.Size)
	return b
}

// countBytes is the size of the length with which a packed slice starts.
const countBytes = 8

// Pack returns a blob for a value that is not plain. A slice of plain values is
// its length and its bytes, or nothing if it is nil. Info must describe T.
func Pack[T any](v T, info *Info) ([]byte, error) {
	if info.Element == nil {
		return Encode(v)
	}
	b, count, isNil := sys.SliceBytes(&v, info.Element.Size)
	if isNil {
		return nil, nil
	}
	return append(binary.LittleEndian.AppendUint64(make([]byte, 0, countBytes+len(b)), uint64(count)), b...), nil
}

// Unpack undoes Pack. Info must describe T.
func Unpack[T any](blob []byte, info *Info) (v T, err error) {
	if info.Element == nil {
		return Decode[T](blob)
	}
	if len(blob) >= countBytes {
		count := int(binary.LittleEndian.Uint64(blob))
		if size := info.Element.Size; size > 0 {
			count = (len(blob) - countBytes) / size
		}
		copy(MakeSlice(&v, info, count), blob[countBytes:])
	}
	return v, nil
}
