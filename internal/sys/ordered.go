package sys

import "runtime"

// Write is copy, to memory that other processes read. Nothing that the caller
// does next, not even a load, takes effect before it.
func Write(shared, src []byte) {
	if runtime.GOARCH != "amd64" { // which keeps earlier loads and stores ahead of a store anyway
		Fence()
	}
	copy(shared, src)
	Fence()
}

// Read is copy, from memory that other processes write. Later loads and stores come after it.
func Read(dst, shared []byte) {
	copy(dst, shared)
	if runtime.GOARCH != "amd64" {
		Fence()
	}
}
