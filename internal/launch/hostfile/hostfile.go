// Package hostfile reads lists of hosts, in the forms of Open MPI, MPICH and
// Slurm alike, and places ranks on them.
package hostfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/shmcomm/shmcomm/internal/job"
)

// Limits of a job and of its description.
const (
	maxHosts     = job.MaxRanks
	maxMentions  = 1 << 20 // names read, repeats and expanded ranges included
	maxFileBytes = 16 << 20
)

// A Host is a machine and the room on it.
type Host struct {
	Name     string
	User     string // the login for ssh, if one was given
	Slots    int    // ranks that it takes before placement moves on
	MaxSlots int    // ranks that it takes at most; 0 if there is no limit
}

// A List collects hosts in order of first mention, and adds up repeats.
// The zero value is an empty list.
type List struct {
	Hosts    []Host
	position map[string]int // by lower-case name
	mentions int
}

// AddFile adds the hosts in a file. An error names the file and the line.
func (l *List) AddFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("hostfile: %w", err)
	}
	defer file.Close()
	return l.read(path, file)
}

func (l *List) read(name string, r io.Reader) error {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if err != nil {
		return fmt.Errorf("hostfile: %w", err)
	}
	if len(text) > maxFileBytes {
		return fmt.Errorf("%s: a hostfile may have at most %d MiB", name, maxFileBytes>>20)
	}
	before, number := l.mentions, 0
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))) {
		number++
		line, _, _ = strings.Cut(line, "#")
		if err := l.addLine(line); err != nil {
			return fmt.Errorf("%s:%d: %w", name, number, err)
		}
	}
	if l.mentions == before {
		return fmt.Errorf("%s: the file lists no host", name)
	}
	return nil
}

// Add adds hosts as they are typed on a command line: "a:4,b:4".
func (l *List) Add(hosts string) error {
	before := l.mentions
	if err := l.addLine(hosts); err != nil {
		return err
	}
	if l.mentions == before {
		return errors.New("the list names no host")
	}
	return nil
}

func (l *List) addLine(line string) error {
	for _, text := range splitList(line) {
		if strings.TrimSpace(text) == "" {
			continue
		}
		host, err := parseEntry(text)
		if err != nil {
			return err
		}
		names, err := expand(host.Name)
		if err != nil {
			return err
		}
		for _, host.Name = range names {
			if err := l.addHost(host); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *List) addHost(host Host) error {
	if err := checkName(host.Name); err != nil {
		return err
	}
	l.mentions++
	if l.mentions > maxMentions {
		return fmt.Errorf("more than %d entries", maxMentions)
	}
	key := strings.ToLower(host.Name)
	if i, seen := l.position[key]; seen {
		return l.Hosts[i].merge(host)
	}
	if len(l.Hosts) == maxHosts {
		return fmt.Errorf("more than %d hosts", maxHosts)
	}
	if l.position == nil {
		l.position = map[string]int{}
	}
	l.position[key] = len(l.Hosts)
	l.Hosts = append(l.Hosts, host)
	return nil
}

func (h *Host) merge(repeat Host) error {
	if h.User != "" && repeat.User != "" && h.User != repeat.User {
		return fmt.Errorf("host %s is listed with two users, %s and %s", h.Name, h.User, repeat.User)
	}
	h.User = cmp.Or(h.User, repeat.User)
	if h.MaxSlots > 0 || repeat.MaxSlots > 0 {
		h.MaxSlots = cmp.Or(h.MaxSlots, h.Slots) + cmp.Or(repeat.MaxSlots, repeat.Slots)
	}
	h.Slots += repeat.Slots
	return nil
}

// splitList cuts at the commas that are outside brackets.
func splitList(line string) []string {
	inBrackets := false
	var entries []string
	start := 0
	for i, r := range line {
		switch {
		case r == '[' || r == ']':
			inBrackets = r == '['
		case r == ',' && !inBrackets:
			entries, start = append(entries, line[start:i]), i+1
		}
	}
	return append(entries, line[start:])
}
