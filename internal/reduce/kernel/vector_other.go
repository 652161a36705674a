//go:build !amd64

package kernel

// vectorPasses is nil: this architecture has no assembly.
var vectorPasses passes
