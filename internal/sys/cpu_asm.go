//go:build amd64 || arm64

package sys

// Pause tells the processor that the caller is spinning.
func Pause()

// Own starts to fetch p's cache line for writing, and does not wait for it.
//
//go:noescape
func Own(p *byte)

// OwnAll is Own for the lines of b, but perhaps not the last if b starts within one.
//
//go:noescape
func OwnAll(b []byte)

// Fetch is Own for reading.
//
//go:noescape
func Fetch(p *byte)

// Fence orders every load and store before it with every one after it.
func Fence()
