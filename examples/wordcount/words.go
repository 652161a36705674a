package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	encodings "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/language"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

var errNotText = errors.New("a zero near the start")

// countFile adds a file's words to counts, each in lower case and with its accents composed.
func countFile(counts map[string]int, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	text := bufio.NewReader(transform.NewReader(file, encodings.BOMOverride(transform.Nop)))
	if start, _ := text.Peek(text.Size()); bytes.IndexByte(start, 0) >= 0 {
		return errNotText
	}
	spellings, err := countSpellings(text)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	lower := cases.Lower(language.Und)
	for spelling, n := range spellings {
		counts[norm.NFC.String(lower.String(spelling))] += n
	}
	return nil
}

// countSpellings counts the words as they are written.
func countSpellings(text io.RuneReader) (map[string]int, error) {
	const softHyphen = '\u00ad'
	counts := map[string]int{}
	var word []byte
	for line := 1; ; {
		r, size, err := text.ReadRune()
		switch {
		case err != nil && err != io.EOF:
			return nil, err
		case r == utf8.RuneError && size == 1:
			return nil, fmt.Errorf("line %d is not UTF-8; convert the file, as with iconv -f WINDOWS-1252 -t UTF-8", line)
		case r == softHyphen: // it only marks where a line may break
		case unicode.IsLetter(r) || len(word) > 0 && unicode.IsMark(r):
			word = utf8.AppendRune(word, r)
		case len(word) > 0:
			counts[string(word)]++
			word = word[:0]
		}
		if err == io.EOF {
			return counts, nil
		}
		if r == '\n' {
			line++
		}
	}
}
