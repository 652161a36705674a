package kernel

import (
	"unsafe"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A kernel for 16-bit floats reads every source in one pass, so that a result stays
// in float32 until it is complete, and is rounded once.
type halfKernel struct {
	format datatype.Half
	op     Op
	wide   halfPass // nil if there is only the loop
}

// A halfPass folds count sources, whose slices are at srcs, over whole vectors from offset to end.
type halfPass func(dst, srcs unsafe.Pointer, count, offset, end int)

// A halfVector is the assembly for one format. The zero value has none.
type halfVector struct {
	passes        [Max + 1]halfPass
	widen, narrow conversion
}

const halfFormats = datatype.BFloat16 + 1

var halfKernels = func() (all [halfFormats][Max + 1]Kernel) {
	for format := datatype.Float16; format < halfFormats; format++ {
		for op, wide := range halfVectors[format].passes {
			all[format][op].half = &halfKernel{format, Op(op), wide}
		}
	}
	return all
}()

// ForHalf returns the kernel for Sum, Prod, Min or Max on a format of 16-bit float.
func ForHalf(op Op, format datatype.Half) *Kernel { return &halfKernels[format][op] }

func (k *halfKernel) apply(dst, a, b []byte) { k.fold(dst, [][]byte{a, b}) }

func (k *halfKernel) fold(dst []byte, srcs [][]byte) {
	offset := 0
	for whole := len(dst) &^ (vectorBytes - 1); k.wide != nil && offset < whole; {
		end := min(whole, offset+max(wideLimit/len(srcs)&^(vectorBytes-1), vectorBytes))
		k.wide(onStack(dst), onStack(sys.Bytes(srcs)), len(srcs), offset, end)
		offset = end
	}
	for ; offset < len(dst); offset += 2 {
		result := WidenOne(k.format, *at[uint16](start(srcs[0]), offset))
		for _, src := range srcs[1:] {
			switch next := WidenOne(k.format, *at[uint16](start(src), offset)); k.op {
			case Sum:
				result += next
			case Prod:
				result *= next
			case Min:
				result = min(result, next)
			case Max:
				result = max(result, next)
			}
		}
		*at[uint16](start(dst), offset) = narrow(k.format, result)
	}
}
