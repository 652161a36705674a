package hostfile

import (
	"cmp"
	"fmt"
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

	// Neither may start with "-": ssh would take it for an option.
	hostName = regexp.MustCompile(`^\w[\w.-]*$`)
	userName = regexp.MustCompile(`^\w[\w.@-]*$`)
)

// parseEntry reads "[user@]name[:slots] [slots] [keyword=value ...]", which is
// not blank. The name may still hold ranges.
func parseEntry(text string) (Host, error) {
	text = strings.Join(strings.Fields(text), " ")
	text = brackets.ReplaceAllStringFunc(text, func(s string) string { return strings.ReplaceAll(s, " ", "") })
	text = looseColon.ReplaceAllString(looseEquals.ReplaceAllString(text, "="), "$1:$2$3")
	words := strings.Fields(text)

	var h Host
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
			return h, err
		}
	}
	h.Slots = cmp.Or(h.Slots, h.MaxSlots, 1)
	if h.MaxSlots > 0 && h.Slots > h.MaxSlots {
		return h, fmt.Errorf("slots=%d is more than max_slots=%d", h.Slots, h.MaxSlots)
	}
	return h, nil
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
		return setCount(&h.Slots, "slots", value)
	case "max_slots", "maxslots":
		return setCount(&h.MaxSlots, "max_slots", value)
	case "user", "username":
		if !userName.MatchString(value) {
			return fmt.Errorf("%.60q is not a user name", value)
		}
		h.User = value
		return nil
	}
	return fmt.Errorf("unknown keyword %.60q: the keywords are slots, max_slots and user", keyword)
}

func setCount(count *int, what, value string) error {
	if *count != 0 {
		return fmt.Errorf("%s is given twice", what)
	}
	n, err := strconv.Atoi(value)
	if err != nil || n < 1 || n > job.MaxRanks {
		return fmt.Errorf("%s must be a whole number from 1 to %d, not %.60q", what, job.MaxRanks, value)
	}
	*count = n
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
