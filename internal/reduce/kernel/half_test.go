package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/sys"
)

var onFloat32 = [...]func(a, b float32) float32{
	Sum:  func(a, b float32) float32 { return a + b },
	Prod: func(a, b float32) float32 { return a * b },
	Min:  func(a, b float32) float32 { return min(a, b) },
	Max:  func(a, b float32) float32 { return max(a, b) },
}

// checkHalfFold folds into each of the sources in turn, with assembly and without. Package half tests the conversions.
func checkHalfFold(t *testing.T, format datatype.Half, op Op, sources [][]uint16) {
	want := make([]uint16, len(sources[0]))
	for i := range want {
		result := WidenOne(format, sources[0][i])
		for _, source := range sources[1:] {
			result = onFloat32[op](result, WidenOne(format, source[i]))
		}
		want[i] = narrow(format, result)
	}
	isNaN := func(h uint16) bool { return math.IsNaN(float64(WidenOne(format, h))) }
	for _, k := range []*Kernel{ForHalf(op, format), {half: &halfKernel{format: format, op: op}}} {
		for into := range sources {
			var srcs [][]byte
			for _, source := range sources {
				srcs = append(srcs, sys.Bytes(source))
			}
			got := slices.Clone(sources[into])
			if srcs[into] = sys.Bytes(got); len(srcs) == 2 {
				k.Apply(srcs[into], srcs[0], srcs[1])
			} else {
				k.Fold(srcs[into], srcs)
			}
			for i := range got {
				if got[i] != want[i] && !(isNaN(got[i]) && isNaN(want[i])) {
					t.Fatalf("%s, op %d, %d sources: element %d of %d is %#04x, want %#04x", format, op, len(sources), i, len(got), got[i], want[i])
				}
			}
		}
	}
}

func forHalfKernels(f func(format datatype.Half, op Op)) {
	for _, format := range []datatype.Half{datatype.Float16, datatype.BFloat16} {
		for op := range onFloat32 {
			f(format, Op(op))
		}
	}
}

func TestHalfKernelsOnEveryValue(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	partners := []func(h uint16) uint16{
		func(h uint16) uint16 { return h },
		func(h uint16) uint16 { return h ^ 0x8000 },
		func(h uint16) uint16 { return h + 1 }, // the sum lies midway between two values
		func(uint16) uint16 { return uint16(random.Uint32()) },
	}
	for _, partner := range partners {
		all, others := make([]uint16, 1<<16), make([]uint16, 1<<16)
		for h := range all {
			all[h], others[h] = uint16(h), partner(uint16(h))
		}
		forHalfKernels(func(format datatype.Half, op Op) { checkHalfFold(t, format, op, [][]uint16{all, others}) })
	}
}

func TestHalfKernelsRoundOnceAtAnyLengthAndNumberOfSources(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	forHalfKernels(func(format datatype.Half, op Op) {
		for _, shape := range [][2]int{{0, 2}, {1, 3}, {15, 5}, {16, 9}, {33, 4}, {100, 20}, {wideLimit/6 + 21, 3}} {
			sources := make([][]uint16, shape[1])
			for i := range sources {
				for range shape[0] {
					sources[i] = append(sources[i], narrow(format, float32(random.NormFloat64())))
				}
			}
			checkHalfFold(t, format, op, sources)
		}
	})
}
