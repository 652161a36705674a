package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// A journal is a file of results, one to a line, that only grows.
type journal struct {
	file    *os.File
	earlier map[string]bool // the numbers that it had when it was opened
}

func openJournal(path string) (*journal, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	j := &journal{earlier: map[string]bool{}}
	text := strings.TrimPrefix(string(data), "\ufeff") // an editor may have saved it
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if number, _, _ := strings.Cut(line, ":"); strings.HasSuffix(strings.TrimSpace(line), "]") {
			j.earlier[number] = true
		}
	}
	if j.file, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666); err != nil {
		return nil, err
	}
	if text != "" && !strings.HasSuffix(text, "\n") { // a crash has cut the last line short
		if _, err := fmt.Fprintln(j.file); err != nil {
			return nil, errors.Join(err, j.file.Close())
		}
	}
	return j, nil
}

func (j *journal) has(number string) bool { return j.earlier[number] }

// add returns once the result is on disk.
func (j *journal) add(number string, primes []uint64) error {
	if _, err := fmt.Fprintf(j.file, "%s: %v\n", number, primes); err != nil {
		return err
	}
	return j.file.Sync()
}
