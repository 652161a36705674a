// Package hostfile reads lists of hosts, in the forms of Open MPI, MPICH and the
// batch schedulers alike, and places ranks on them.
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
	Port     int    // the port for ssh, if one was given
	Slots    int    // ranks that it takes before placement moves on
	MaxSlots int    // ranks that it takes at most; 0 if there is no limit
}

// A List collects hosts in order of first mention, and adds up repeats.
// The zero value is an empty list.
type List struct {
	Hosts    []Host
	position map[string]int // by key
	entries  []entry
}

// An entry is one mention of a host.
type entry struct {
	position int  // in Hosts
	room     Host // only Slots and MaxSlots are set
	counted  bool // the slots were given
	inFile   bool
}

func key(name string) string { return strings.ToLower(name) }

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
	before, number := len(l.entries), 0
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))) {
		number++
		line, _, _ = strings.Cut(line, "#")
		line, _, _ = strings.Cut(line, "//")
		if err := l.addLine(line, true); err != nil {
			return fmt.Errorf("%s:%d: %w", name, number, err)
		}
	}
	if len(l.entries) == before {
		return fmt.Errorf("%s: the file lists no host", name)
	}
	return nil
}

// Add adds hosts as they are typed on a command line: "a:4,b:4".
func (l *List) Add(hosts string) error {
	before := len(l.entries)
	if err := l.addLine(hosts, false); err != nil {
		return err
	}
	if len(l.entries) == before {
		return errors.New("the list names no host")
	}
	return nil
}

func (l *List) addLine(line string, inFile bool) error {
	for _, text := range splitList(dropBinding(line)) {
		if strings.TrimSpace(text) == "" {
			continue
		}
		host, counted, err := parseEntry(text)
		if err != nil {
			return err
		}
		names, err := expand(host.Name)
		if err != nil {
			return err
		}
		for _, host.Name = range names {
			if err := l.add(host, entry{counted: counted, inFile: inFile}); err != nil {
				return err
			}
		}
	}
	return nil
}

// add fills in the rest of e.
func (l *List) add(host Host, e entry) error {
	if err := checkName(host.Name); err != nil {
		return err
	}
	if len(l.entries) == maxMentions {
		return fmt.Errorf("more than %d entries", maxMentions)
	}
	position, seen := l.position[key(host.Name)]
	if !seen {
		if len(l.Hosts) == maxHosts {
			return fmt.Errorf("more than %d hosts", maxHosts)
		}
		if l.position == nil {
			l.position = map[string]int{}
		}
		position = len(l.Hosts)
		l.position[key(host.Name)] = position
		l.Hosts = append(l.Hosts, Host{Name: host.Name})
	}
	e.position, e.room = position, Host{Slots: host.Slots, MaxSlots: host.MaxSlots}
	l.entries = append(l.entries, e)
	return l.Hosts[position].merge(host)
}

func (h *Host) merge(repeat Host) error {
	if h.User != "" && repeat.User != "" && h.User != repeat.User {
		return fmt.Errorf("host %s is listed with two users, %s and %s", h.Name, h.User, repeat.User)
	}
	if h.Port != 0 && repeat.Port != 0 && h.Port != repeat.Port {
		return fmt.Errorf("host %s is listed with two ports, %d and %d", h.Name, h.Port, repeat.Port)
	}
	h.User, h.Port = cmp.Or(h.User, repeat.User), cmp.Or(h.Port, repeat.Port)
	h.addRoom(repeat)
	return nil
}

func (h *Host) addRoom(more Host) {
	if h.MaxSlots > 0 || more.MaxSlots > 0 {
		h.MaxSlots = cmp.Or(h.MaxSlots, h.Slots) + cmp.Or(more.MaxSlots, more.Slots)
	}
	h.Slots += more.Slots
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
