package kernel

import (
	"golang.org/x/sys/cpu"

	"github.com/shmcomm/shmcomm/internal/datatype"
)

var halfVectors = func() (v [halfFormats]halfVector) {
	if cpu.X86.HasAVX2 {
		v[datatype.BFloat16] = halfVector{[...]halfPass{sumBF16, prodBF16, minBF16, maxBF16}, widenBF16, narrowBF16}
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasF16C {
		v[datatype.Float16] = halfVector{[...]halfPass{sumF16, prodF16, minF16, maxF16}, widenF16, narrowF16}
	}
	return v
}()
