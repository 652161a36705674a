//go:build !amd64

package sys

// copy_amd64.go documents these.

const CanStream, CanOverwrite = false, false

func Stream(dst, src []byte)        { copy(dst, src) }
func CopyOwning(dst, src []byte)    { copy(dst, src) }
func Overwrite(dst, src []byte) int { return copy(dst, src) }
