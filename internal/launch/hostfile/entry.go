package hostfile

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/shmcomm/shmcomm/internal/job"
)

var (
	// Spaces that people put round "=", round the colon of "a:4" and in a range.
	looseEquals = regexp.MustCompile(` ?= ?`)
	looseColon  = regexp.MustCompile(`^(\S*[^\s:]) ?: ?(\d+)( |$)`)
	brackets    = regexp.MustCompile(`\[[^\]]*\]`)

	// Grid Engine writes "host slots queue@host processors", and MPICH "binding=list".
	gridEngineLine = regexp.MustCompile(`^\s*(\S+\s+\d+)\s+[\w.-]+@\S+(\s+[^\s=]+)?\s*$`)
	binding        = regexp.MustCompile(`(?i)\sbinding\s*=\s*\S+`)

	// Neither may start with "-": ssh would take it for an option.
	hostName = regexp.MustCompile(`^\w[\w.-]*$`)
	userName = regexp.MustCompile(`^\w[\w.@-]*$`)
)

// unset stands for a number that an entry has not given so far.
const unset = -1

// dropBinding removes what other launchers' files say of CPUs, which may hold commas.
func dropBinding(line string) string {
	return binding.ReplaceAllString(gridEngineLine.ReplaceAllString(line, "$1"), "")
}

// parseEntry reads "[user@]name[:slots] [slots] [keyword=value ...]", which is
// not blank. The name may still hold ranges. counted says that it gives the slots.
func parseEntry(text string) (h Host, counted bool, err error) {
	text = strings.Join(strings.Fields(text), " ")
	text = brackets.ReplaceAllStringFunc(text, func(s string) string { return strings.ReplaceAll(s, " ", "") })
	text = looseColon.ReplaceAllString(looseEquals.ReplaceAllString(text, "="), "$1:$2$3")
	words := strings.Fields(text)

	h = Host{Slots: unset, MaxSlots: unset, Port: unset}
	name, settings := words[0], words[1:]
	if at := strings.LastIndex(name, "@"); at >= 0 {
		name, settings = name[at+1:], append(settings, "user="+name[:at])
	}
	if colon := strings.LastIndex(name, ":"); colon >= 0 && !isAddress(unbracket(name)) {
		name, settings = name[:colon], append(settings, "slots="+name[colon+1:])
	}
	h.Name = unbracket(name)
	for _, word := range settings {
		if err := h.set(word); err != nil {
			return h, false, err
		}
	}
	counted = h.Slots != unset || h.MaxSlots != unset
	h.MaxSlots, h.Port = max(h.MaxSlots, 0), max(h.Port, 0)
	if h.Slots == unset {
		h.Slots = cmp.Or(h.MaxSlots, 1)
	}
	if h.MaxSlots > 0 && h.Slots > h.MaxSlots {
		return h, false, fmt.Errorf("slots=%d is more than max_slots=%d", h.Slots, h.MaxSlots)
	}
	return h, counted, nil
}

func (h *Host) set(word string) error {
	keyword, value, ok := strings.Cut(word, "=")
	if !ok {
		if _, err := strconv.Atoi(word); err != nil {
			return fmt.Errorf("unexpected %.60q after the host: write slots=N, and put a comma or a new line between hosts", word)
		}
		keyword, value = "slots", word
	}
	switch strings.ReplaceAll(strings.ToLower(keyword), "-", "_") {
	case "slots", "cpu", "count":
		return setNumber(&h.Slots, "slots", value, 0, job.MaxRanks)
	case "max_slots", "maxslots", "slots_max", "max_cpu", "cpu_max", "max_count", "count_max":
		return setNumber(&h.MaxSlots, "max_slots", value, 1, job.MaxRanks)
	case "port":
		return setNumber(&h.Port, "port", value, 1, math.MaxUint16)
	case "user", "username", "user_name":
		if !userName.MatchString(value) {
			return fmt.Errorf("%.60q is not a user name", value)
		}
		h.User = value
		return nil
	}
	return fmt.Errorf("unknown keyword %.60q: the keywords are slots, max_slots, user and port", keyword)
}

func setNumber(number *int, what, value string, least, most int) error {
	if *number != unset {
		return fmt.Errorf("%s is given twice", what)
	}
	n, err := strconv.Atoi(value)
	if err != nil || n < least || n > most {
		return fmt.Errorf("%s must be a whole number from %d to %d, not %.60q", what, least, most, value)
	}
	*number = n
	return nil
}

// unbracket turns "[::1]" into "::1" and leaves any other name alone.
func unbracket(name string) string {
	if inner := strings.Trim(name, "[]"); "["+inner+"]" == name && isAddress(inner) {
		return inner
	}
	return name
}

func isAddress(name string) bool {
	addr, err := netip.ParseAddr(name)
	return err == nil && (addr.Zone() == "" || hostName.MatchString(addr.Zone()))
}

func checkName(name string) error {
	if len(name) > maxNameBytes || !hostName.MatchString(name) && !isAddress(name) {
		return fmt.Errorf("%.60q is not a host name or an IP address", name)
	}
	return nil
}
