package job

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Network is what the user asks of every TCP connection and listener.
type Network struct {
	Encrypt bool
	Ports   Ports
}

// ReadNetwork reads EnvEncrypt, which is on unless it is turned off, and EnvPorts.
func ReadNetwork(getenv func(string) string) (n Network, err error) {
	if n.Encrypt, err = readSwitch(getenv, EnvEncrypt, true); err != nil {
		return n, err
	}
	if text := getenv(EnvPorts); strings.TrimSpace(text) != "" {
		if n.Ports, err = ParsePorts(text); err != nil {
			return n, fmt.Errorf("%s=%q: %w", EnvPorts, text, err)
		}
	}
	return n, nil
}

// Ports is a range of TCP ports, with both its ends. The zero value allows any.
type Ports struct{ First, Last int }

// ParsePorts reads "7000-7099", or one port.
func ParsePorts(text string) (Ports, error) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
	last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 16)
	if cmp.Or(firstErr, lastErr) != nil || first == 0 || last < first {
		return Ports{}, errors.New("want a rising range of ports from 1 to 65535, such as 7000-7099")
	}
	return Ports{int(first), int(last)}, nil
}

// Allows reports whether a listener may use port.
func (p Ports) Allows(port int) bool { return p == Ports{} || p.First <= port && port <= p.Last }

func (p Ports) String() string { return fmt.Sprintf("%d-%d", p.First, p.Last) }
