package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	encodings "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/language"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/spmd"
)

const softHyphen = '\u00ad' // it only marks where a line may break

// spellings counts words as they are written.
type spellings map[string]int

// addShare counts this rank's share of the regular files under root. It follows no links but root itself.
func (s spellings) addShare(world *comm.Comm, root string) (texts, binaries int, err error) {
	if root, err = filepath.EvalSymlinks(root); err != nil {
		return 0, 0, err
	}
	var shared []string
	buffer := make([]byte, 4096)
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		n, _ := file.Read(buffer) // reading the lines reports any failure
		if start, _, _ := transform.Bytes(encodings.BOMOverride(transform.Nop), buffer[:n]); bytes.IndexByte(start, 0) >= 0 {
			binaries++
		} else if texts++; n == 0 || buffer[0] < 0xfe {
			shared = append(shared, path)
		} else if texts%world.Size() == world.Rank() { // UTF-16 cannot be cut at its newline bytes
			return s.addWhole(path)
		}
		return nil
	})
	if err != nil {
		return 0, 0, err
	}
	for line, err := range spmd.Lines(world, shared...) {
		if err != nil {
			return 0, 0, err
		}
		if !s.addLine(line) { // only reading from the start finds its file and number
			return 0, 0, cmp.Or(s.addWhole(shared...), fmt.Errorf("%s has changed", root))
		}
	}
	return texts, binaries, nil
}

// addWhole counts whole files, each in the encoding that any byte order mark gives.
func (s spellings) addWhole(paths ...string) error {
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		lines := bufio.NewScanner(transform.NewReader(file, encodings.BOMOverride(transform.Nop)))
		lines.Buffer(nil, math.MaxInt)
		for n := 1; err == nil && lines.Scan(); n++ {
			if !s.addLine(lines.Bytes()) {
				err = fmt.Errorf("%s: line %d is not UTF-8; convert the file, as with iconv -f WINDOWS-1252 -t UTF-8", path, n)
			}
		}
		if err := cmp.Or(err, lines.Err(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// addLine reports whether the line is UTF-8.
func (s spellings) addLine(line []byte) bool {
	between := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsMark(r) && r != softHyphen }
	for word := range bytes.FieldsFuncSeq(line, between) {
		s[string(word)]++
	}
	return utf8.Valid(line)
}

// tallies gives each word in lower case and with its accents composed, so it may come more than once.
func (s spellings) tallies() (all []tally) {
	lower := cases.Lower(language.Und)
	for spelling, n := range s {
		if word := strings.TrimLeftFunc(strings.ReplaceAll(spelling, string(softHyphen), ""), unicode.IsMark); word != "" {
			all = append(all, tally{norm.NFC.String(lower.String(word)), n})
		}
	}
	return all
}
