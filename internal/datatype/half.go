package datatype

import (
	"reflect"

	"github.com/shmcomm/shmcomm/internal/datatype/codec"
)

// A Half is a format of 16-bit float. The codec defines it, since it is part of a fingerprint.
type Half = codec.Half

const (
	NotHalf  = codec.NotHalf
	Float16  = codec.Float16
	BFloat16 = codec.BFloat16
)

// HalfOf is the format of t, if it is a 16-bit float.
func HalfOf(t reflect.Type) Half { return codec.HalfOf(t) }
