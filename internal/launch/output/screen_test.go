package output

import (
	"strings"
	"testing"
	"time"
)

func TestScreen(t *testing.T) {
	// A step gives a stream more text, or ends it, and says what then appears.
	type step struct {
		at          time.Duration
		from        int // -1: only time passes
		text, shown string
	}
	const later = promptDelay
	for name, steps := range map[string][]step{
		"fragments wait for their line's end": {
			{0, 0, "a", ""}, {0, 1, "x\ny", "[1] x\n"}, {0, 0, "b\nc\n", "[0] ab\n[0] c\n"},
		},
		"a prompt shows, and its line stays whole": {
			{0, 0, "name? ", ""}, {later, -1, "", "[0] name? "}, {later, 1, "x\n", ""},
			{later, 0, "..", ".."}, {later, 0, "ok\n", "ok\n[1] x\n"},
		},
		"a prompt does not hold other lines for ever": {
			{0, 0, "name? ", ""}, {later, -1, "", "[0] name? "}, {later, 1, "x\n", ""},
			{later + patience, -1, "", "\n[1] x\n"}, {later + patience, 0, "ok\n", "[0] ok\n"},
		},
		"one unfinished line does not break another": {
			{0, 0, "a", ""}, {0, 1, "x", ""}, {later, -1, "", "[0] a"}, {10 * patience, -1, "", ""},
			{10 * patience, 1, "y\n", ""}, {10 * patience, 0, "b\n", "b\n[1] xy\n"},
		},
		"last lines are kept apart": {
			{0, 0, "a", ""}, {0, 1, "x", ""}, {0, 0, "", "[0] a"}, {0, 1, "", "\n[1] x"},
		},
	} {
		var shown strings.Builder
		var s screen
		streams := []*stream{{to: &shown, tag: "[0] "}, {to: &shown, tag: "[1] "}}
		for i, step := range steps {
			if step.from >= 0 {
				s.add(streams[step.from], []byte(step.text), step.at)
			}
			if s.advance(step.at, false); shown.String() != step.shown {
				t.Errorf("%s: step %d showed %q, want %q", name, i, shown.String(), step.shown)
			}
			shown.Reset()
		}
	}
}

func TestHeldBytesAreBounded(t *testing.T) {
	var shown strings.Builder
	var s screen
	s.add(&stream{to: &shown}, make([]byte, maxHeld+1), 0)
	if s.advance(0, false); shown.Len() != maxHeld+1 || s.held != 0 {
		t.Errorf("%d bytes shown and %d held", shown.Len(), s.held)
	}
}
