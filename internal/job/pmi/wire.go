// Package pmi speaks the PMI-1 wire protocol, through which a launcher lets the
// ranks of a job exchange a few strings before they can reach each other.
//
// A rank sends one line of key=value words and waits for one in return:
//
//	cmd=put kvsname=job key=addr value=10.0.0.1:4000
//	cmd=put_result rc=0
//
// [Client] works with shmrun, MPICH's mpiexec, Flux and Slurm. [Server] is
// shmrun's side, and also serves programs built against MPICH.
package pmi

import (
	"bufio"
	"fmt"
	"io"
	"strings"
)

// Variables through which a launcher offers PMI-1.
const (
	EnvFD   = "PMI_FD"
	EnvRank = "PMI_RANK"
	EnvSize = "PMI_SIZE"
)

// maxLine is well above the longest name, key and value taken together.
const maxLine = 8 << 10

// NewScanner splits r into protocol lines, and fails on one that is too long.
func NewScanner(r io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 256), maxLine)
	return lines
}

// A message holds the words of one line. It always has a "cmd".
type message map[string]string

// parse reads one line. A word with no "=" is skipped, since some servers put
// spaces in the free text of msg. Of a repeated key, the first counts.
func parse(line string) (message, error) {
	m := message{}
	for word := range strings.FieldsFuncSeq(line, isSeparator) {
		key, value, ok := strings.Cut(word, "=")
		if _, seen := m[key]; ok && !seen {
			m[key] = value
		}
	}
	if m["cmd"] == "" {
		return nil, fmt.Errorf("no command in the line %.60q", line)
	}
	return m, nil
}

// isSeparator reports whether some server or client would end a word at r.
func isSeparator(r rune) bool { return r <= ' ' }

// succeeded reads a reply's return code, which servers may leave out on success.
func (m message) succeeded() bool { return m["rc"] == "" || m["rc"] == "0" }
