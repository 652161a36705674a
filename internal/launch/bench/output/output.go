// Package output holds what the benchmark's commands share in facing the user:
// the choice of formats and files, tables, progress, and the machine's description.
package output

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Format is one way to write a report of type R.
type Format[R any] struct {
	Name      string
	Extension string // of a file in this format, with its dot
	Write     func(*bytes.Buffer, R)
}

// Destinations is where a report goes: standard output, and any number of files.
type Destinations[R any] struct {
	stdout Format[R]
	files  []file[R]
}

type file[R any] struct {
	path   string
	format Format[R]
}

// Flags defines -format and -o. The first format is the default. A file is
// checked as its flag is parsed, so that a slip does not cost a long run.
func Flags[R any](flags *flag.FlagSet, formats []Format[R]) *Destinations[R] {
	d := &Destinations[R]{stdout: formats[0]}
	var names, extensions []string
	for _, f := range formats {
		names, extensions = append(names, f.Name), append(extensions, f.Extension)
	}
	find := func(keys []string, key string) (Format[R], error) {
		for i := range keys {
			if strings.EqualFold(keys[i], key) {
				return formats[i], nil
			}
		}
		return formats[0], fmt.Errorf("want one of %s", strings.Join(keys, ", "))
	}
	flags.Func("format", "print as `name`: "+strings.Join(names, ", "), func(name string) (err error) {
		d.stdout, err = find(names, name)
		return err
	})
	flags.Func("o", "also write `file`, ending in "+strings.Join(extensions, ", ")+"; may be repeated", func(path string) error {
		format, err := find(extensions, filepath.Ext(path))
		if err != nil {
			return fmt.Errorf("the file's ending gives its format: %w", err)
		}
		d.files = append(d.files, file[R]{path, format})
		return checkWritable(path)
	})
	return d
}

// checkWritable leaves the file as it was, or absent.
func checkWritable(path string) error {
	_, statErr := os.Lstat(path)
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	if err := f.Close(); err != nil || statErr == nil {
		return err
	}
	return os.Remove(path)
}

// Write tries every destination, even after one has failed.
func (d *Destinations[R]) Write(stdout io.Writer, report R) error {
	var errs []error
	for _, f := range d.files {
		errs = append(errs, os.WriteFile(f.path, f.format.render(report), 0o666))
	}
	_, err := stdout.Write(d.stdout.render(report))
	return errors.Join(append(errs, err)...)
}

func (f Format[R]) render(report R) []byte {
	var text bytes.Buffer
	f.Write(&text, report)
	return text.Bytes()
}

// WriteJSON is a Format's Write for a report of finite numbers and text.
func WriteJSON[R any](w *bytes.Buffer, report R) {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(report); err != nil {
		panic(err)
	}
}
