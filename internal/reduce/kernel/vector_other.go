//go:build !amd64 && !arm64

package kernel

const vectorName = ""

// vectorPasses is nil: this architecture has no assembly.
var vectorPasses passes
