package npy

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// A Conversion turns items of one type into another, exactly. It is for one goroutine.
type Conversion struct {
	dstSize, srcSize int
	convert          converter // nil if the bytes are the same
	scratch          *[2][batch]float64
}

// A converter handles l.Count values, which lie l's steps apart. Dst is zero before.
// It takes one field of many records at a time, so that no value needs a call of its own.
type converter func(dst, src []byte, l sys.Loop)

// batch is how many items are converted together, so that they stay in the cache.
const batch = 512

// NewConversion fails unless every value of src's items is one of dst's, which is little-endian. Fields match by name.
func NewConversion(dst, src Type) (*Conversion, error) {
	c := &Conversion{dstSize: dst.Size, srcSize: src.Size}
	if sameBytes(dst, src) {
		return c, nil
	}
	var err error
	c.scratch = new([2][batch]float64)
	c.convert, err = c.item(dst, src)
	return c, err
}

// sameBytes reports whether items need no conversion. Padding needs one, to be zero, and so do bools.
func sameBytes(dst, src Type) bool {
	sameField := func(d, s field) bool {
		return d.name == s.name && slices.Equal(d.Axes, s.Axes) && sameBytes(d.Type, s.Type)
	}
	return dst.code == src.code && !src.bigEndian && src.code != boolCode &&
		dst.Size == src.Size && dst.Size == dst.Packed().Size && slices.EqualFunc(dst.fields, src.fields, sameField)
}

// Needed reports whether the bytes may differ. If not, there is nothing to Do.
func (c *Conversion) Needed() bool { return c.convert != nil }

// Do converts that many items, and returns the part of dst that has them. Padding becomes zero.
func (c *Conversion) Do(dst, src []byte, items int) []byte {
	for done := 0; done < items; done += batch {
		n, out := min(batch, items-done), dst[done*c.dstSize:]
		clear(out[:n*c.dstSize])
		c.convert(out, src[done*c.srcSize:], sys.Loop{Count: n, DstStep: c.dstSize, SrcStep: c.srcSize})
	}
	return dst[:items*c.dstSize]
}

func (c *Conversion) item(dst, src Type) (converter, error) {
	to, from := numbers[dst.code], numbers[src.code]
	switch {
	case dst.isRecord() && src.isRecord():
		return c.record(dst, src)
	case sameBytes(dst, src):
		return func(out, in []byte, l sys.Loop) { copyValues(out, in, dst.Size, l) }, nil
	case src.isRecord():
		return nil, fmt.Errorf("the structured type %.400s, not %s", src.Name(), dst.Name())
	case !from.fitsIn(to):
		return nil, fmt.Errorf("the type %.100s, not %s or one that converts to that exactly", quoted(src.Descr()), dst.Name())
	case from.family == complexPair:
		dst, src = partOf(dst), partOf(src)
		return repeat(c.scalar(dst, src), sys.Loop{Count: 2, DstStep: dst.Size, SrcStep: src.Size}), nil
	case to.family == complexPair:
		return c.scalar(partOf(dst), src), nil
	}
	return c.scalar(dst, src), nil
}

// partOf is the type of a complex number's real part.
func partOf(t Type) Type {
	return Type{Size: t.Size / 2, code: fmt.Sprint("f", t.Size/2), bigEndian: t.bigEndian}
}

func (c *Conversion) record(dst, src Type) (converter, error) {
	var parts []converter
	for _, d := range dst.fields {
		i := slices.IndexFunc(src.fields, func(s field) bool { return s.name == d.name })
		if i < 0 || len(dst.fields) != len(src.fields) || !slices.Equal(d.Axes, src.fields[i].Axes) {
			break
		}
		s := src.fields[i]
		convert, err := c.item(d.Type, s.Type)
		if err != nil {
			return nil, fmt.Errorf("a field %s of %w", d.name, err)
		}
		convert = repeat(convert, sys.Loop{Count: d.Items(), DstStep: d.Size, SrcStep: s.Size})
		parts = append(parts, func(out, in []byte, l sys.Loop) { convert(out[d.offset:], in[s.offset:], l) })
	}
	if len(parts) != len(dst.fields) || len(parts) != len(src.fields) {
		return nil, fmt.Errorf("the structured type %.400s, not %s", src.Name(), dst.Name())
	}
	return func(out, in []byte, l sys.Loop) {
		for _, part := range parts {
			part(out, in, l)
		}
	}, nil
}

// repeat makes a converter of arrays from that of their items. The longer of the two loops goes inside.
func repeat(convert converter, items sys.Loop) converter {
	return func(out, in []byte, l sys.Loop) {
		inner, outer := l, items
		if items.Count > l.Count {
			inner, outer = items, l
		}
		for i := range outer.Count {
			convert(out[i*outer.DstStep:], in[i*outer.SrcStep:], inner)
		}
	}
}

// scalar gathers real numbers, converts them side by side, and scatters them.
func (c *Conversion) scalar(dst, src Type) converter {
	to, from := numbers[dst.code], numbers[src.code]
	values, floats := sys.Bytes(c.scratch[0][:]), c.scratch[1][:]
	return func(out, in []byte, l sys.Loop) {
		for done := 0; done < l.Count; done += batch {
			n := min(batch, l.Count-done)
			copyValues(values, in[done*l.SrcStep:], src.Size, sys.Loop{Count: n, DstStep: src.Size, SrcStep: l.SrcStep})
			if src.bigEndian {
				swap(values[:n*src.Size], src.Size)
			}
			if src.code == boolCode { // NumPy takes any other byte as true, and Go must not see one
				apply(values[:n], func(b byte) byte { return min(b, 1) })
			}
			if dst.code != src.code {
				from.toFloats(floats, values[:n*src.Size])
				to.fromFloats(values, floats[:n])
			}
			copyValues(out[done*l.DstStep:], values, dst.Size, sys.Loop{Count: n, DstStep: l.DstStep, SrcStep: dst.Size})
		}
	}
}

func copyValues(dst, src []byte, size int, l sys.Loop) {
	if size == 0 || l.DstStep == size && l.SrcStep == size {
		copy(dst, src[:l.Count*size])
	} else {
		sys.CopyRuns(dst, src, size, l, sys.Loop{Count: 1, DstStep: 1, SrcStep: 1})
	}
}

// swap reverses the bytes of each value.
func swap(values []byte, size int) {
	switch size {
	case 2:
		apply(sys.Slice[uint16](values), bits.ReverseBytes16)
	case 4:
		apply(sys.Slice[uint32](values), bits.ReverseBytes32)
	case 8:
		apply(sys.Slice[uint64](values), bits.ReverseBytes64)
	}
}

func apply[T any](values []T, f func(T) T) {
	for i, v := range values {
		values[i] = f(v)
	}
}
