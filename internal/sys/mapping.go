package sys

import (
	"fmt"
	"os"
)

// MapFile maps all of f, shared.
func MapFile(f *os.File) ([]byte, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	mapping, err := Map(f, 0, int(info.Size()))
	if err != nil {
		return nil, fmt.Errorf("%d bytes: %w", info.Size(), err)
	}
	return mapping, nil
}
