package spmd

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/array/store"
	"github.com/shmcomm/shmcomm/internal/fault"
)

// Lines yields this rank's share of the files' lines, in order. It does not communicate:
// all ranks must give the same paths, to files that do not change meanwhile.
//
// The files' bytes, end to end, are divided as by [Block0], and a line goes to the rank
// that has its first byte. A line ends with its file. As from [bufio.ScanLines], it comes
// without its "\n" or "\r\n", and nothing is decoded: a byte order mark stays. It may be
// of any length that fits in memory, and is valid only until the next.
//
// A path that is missing or not a regular file is an error that names it, before
// any line. An error is the last thing yielded.
func Lines(c *comm.Comm, paths ...string) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if err := yieldLines(c, paths, yield); err != nil {
			yield(nil, fmt.Errorf("spmd.Lines: %w", err))
		}
	}
}

// readAhead is the most that a rank reads past its last line.
const readAhead = 64 << 10

func yieldLines(c *comm.Comm, paths []string, yield func([]byte, error) bool) error {
	if c == nil {
		return fault.ErrNilComm
	}
	sizes, total, err := sizesOf(paths)
	if err != nil {
		return err
	}
	share := Divide(total, c.Size(), c.Rank(), Block0)
	r := lineReader{yield: yield}
	start := share.Start // from the beginning of each file in turn
	for i, size := range sizes {
		if from, to := max(start, 0), min(start+share.Len, size); from < to {
			if more, err := r.readFile(paths[i], from, to, size); !more {
				return err
			}
		}
		start -= size
	}
	return nil
}

func sizesOf(paths []string) (sizes []int, total int, _ error) {
	refreshed := ""
	for _, path := range paths {
		if folder := filepath.Dir(path); folder != refreshed { // another host may just have written the file
			store.Refresh(folder)
			refreshed = folder
		}
		info, err := os.Stat(path)
		if err != nil {
			return nil, 0, err
		}
		if !info.Mode().IsRegular() {
			return nil, 0, fault.New(fault.ErrInvalid, "%s is not a regular file", path)
		}
		sizes, total = append(sizes, int(info.Size())), total+int(info.Size())
	}
	return sizes, total, nil
}

// A lineReader keeps its buffer from file to file.
type lineReader struct {
	held  []byte // what has been read, from the start of a line
	yield func([]byte, error) bool
}

// readFile yields the lines that begin from one offset up to another, and reports whether to go on.
func (r *lineReader) readFile(path string, from, to, size int) (more bool, _ error) {
	f, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer f.Close()
	// The line that has the byte before from is an earlier rank's.
	offset, earlier := max(from-1, 0), from > 0
	for r.held = r.held[:0]; offset < size; {
		searched, n := len(r.held), min(readAhead, size-offset)
		if err := r.read(f, offset, n); err != nil {
			return false, err
		}
		offset += n
		held, start := r.held, 0
		limit := to - (offset - len(held)) // where to is in held
		for {
			i := bytes.IndexByte(held[searched:], '\n')
			if i < 0 {
				break
			}
			end := searched + i
			if !earlier && !r.yield(dropCR(held[start:end]), nil) {
				return false, nil
			}
			if start, searched, earlier = end+1, end+1, false; start >= limit {
				return true, nil
			}
		}
		switch {
		case earlier && offset >= to: // or all ranks would read to the end of a very long line
			return true, nil
		case earlier:
			r.held = held[:0]
		case start > 0:
			r.held = append(held[:0], held[start:]...)
		}
	}
	return r.yield(dropCR(r.held), nil), nil // it has no newline
}

// read adds n bytes of f to those held.
func (r *lineReader) read(f *os.File, offset, n int) error {
	had := len(r.held)
	if had+n > cap(r.held) {
		r.held = append(make([]byte, 0, max(2*cap(r.held), 2*readAhead)), r.held...)
	}
	r.held = r.held[:had+n]
	_, err := f.ReadAt(r.held[had:], int64(offset))
	if err == io.EOF {
		return fmt.Errorf("%s is shorter than it was: %w", f.Name(), io.ErrUnexpectedEOF)
	}
	return err
}

// dropCR leaves no spare capacity, so that appending to a line cannot overwrite the next.
func dropCR(line []byte) []byte {
	n := len(line)
	if n > 0 && line[n-1] == '\r' {
		n--
	}
	return line[:n:n]
}
