// Package filetest lets a test act in the middle of a call that writes or
// reads files, and so stand in for other jobs and for network file systems.
package filetest

import (
	"context"
	"os"
	"path/filepath"
	"sync"
)

type conditional struct {
	context.Context
	ended func() bool
}

func (c conditional) Err() error {
	if c.ended() {
		return context.Canceled
	}
	return nil
}

// Until returns a context that ends once a condition holds. A rank asks before it writes or reads each chunk.
func Until(ctx context.Context, ended func() bool) context.Context { return conditional{ctx, ended} }

// When returns a context that runs act once, the first time that it is asked while a condition holds.
func When(ctx context.Context, holds func() bool, act func()) context.Context {
	var once sync.Once
	return Until(ctx, func() bool {
		if holds() {
			once.Do(act)
		}
		return false
	})
}

// Begun returns a file that matches the pattern and has its first bytes written, or "".
func Begun(pattern string) string {
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		if data, _ := os.ReadFile(path); len(data) > 0 && data[0] != 0 {
			return path
		}
	}
	return ""
}

// Zero overwrites a part of a file, as a host does that uploads its own copy of the whole.
func Zero(path string, offset, size int) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.WriteAt(make([]byte, size), int64(offset))
	return err
}
