//go:build !amd64

package kernel

// halfVectors is empty: this architecture has no assembly for 16-bit floats.
var halfVectors [halfFormats]halfVector
