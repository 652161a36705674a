package hostfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func parse(text string) ([]Host, error) {
	var l List
	err := l.read("hosts", strings.NewReader(text))
	return l.Hosts, err
}

func TestEveryFormReadsAlike(t *testing.T) {
	want := []Host{{Name: "a", Slots: 4}, {Name: "b-1.x", Slots: 1}}
	utf16 := "\xff\xfe" + strings.Join(strings.Split("a:4\r\nb-1.x", ""), "\x00") + "\x00"
	for _, text := range []string{
		"a slots=4\nb-1.x slots=1\n",
		"a:4\nb-1.x",
		"a\na\nb-1.x\nA\na\n",
		"a:3\nb-1.x\na slots=1",
		"a:4, b-1.x,",
		"a 4\nb-1.x cpu=1",
		"# cluster\n\n  a\tSLOTS = 4   # big\n\n\tb-1.x : 1\n",
		"\ufeffa\u00a0slots=4\r\nb-1.x\r\n",
		"a:4\rb-1.x\r",
		"// cluster\na slots=4 // big\nb-1.x\n",
		"a:4 binding=user:0,1,2,3\nb-1.x BINDING = core\n",
		"a 4 all.q@a UNDEFINED\r\nb-1.x\t1\tall.q@b-1.x\t0,0:0,1\r\n",
		utf16,
	} {
		if got, err := parse(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}

func TestEntries(t *testing.T) {
	for text, want := range map[string]string{
		"a slots=4 max_slots=8":  "[{a  0 4 8}]",
		"a Max-Slots=8":          "[{a  0 8 8}]",
		"a slots=2 slots-max=4":  "[{a  0 2 4}]",
		"head slots=0":           "[{head  0 0 0}]",
		"a port=2200\na":         "[{a  2200 2 0}]",
		"me@a:2\na":              "[{a me 0 3 0}]",
		"a:2 user=me":            "[{a me 0 2 0}]",
		"::1":                    "[{::1  0 1 0}]",
		"2001:db8::1:4":          "[{2001:db8::1:4  0 1 0}]",
		"[2001:db8::1]:4":        "[{2001:db8::1  0 4 0}]",
		"me@[::1] slots=2":       "[{::1 me 0 2 0}]",
		"fe80::1%eth0 slots=2":   "[{fe80::1%eth0  0 2 0}]",
		"[fe80::1%eth0]:2":       "[{fe80::1%eth0  0 2 0}]",
		"2001:db8:: 2":           "[{2001:db8::  0 2 0}]",
		"192.0.2.1:2":            "[{192.0.2.1  0 2 0}]",
		"n[01-03, 07]:2":         "[{n01  0 2 0} {n02  0 2 0} {n03  0 2 0} {n07  0 2 0}]",
		"r[1-2]n[9-10],m":        "[{r1n9  0 1 0} {r1n10  0 1 0} {r2n9  0 1 0} {r2n10  0 1 0} {m  0 1 0}]",
		"n.one.test\nn.two.test": "[{n.one.test  0 1 0} {n.two.test  0 1 0}]",
	} {
		if got, err := parse(text); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%q gave %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestBadLineIsNamedWithItsCause(t *testing.T) {
	for line, cause := range map[string]string{
		"a slots=x":             `not "x"`,
		"a:-1":                  `not "-1"`,
		"a port=0":              "from 1 to 65535",
		"a port=1,a port=2":     "two ports",
		"a:":                    `not ""`,
		"a:2 slots=3":           "twice",
		"a slot=2":              "unknown keyword",
		"a b":                   `unexpected "b"`,
		"a slots=9 max_slots=8": "more than max_slots",
		"-oProxyCommand=x":      "not a host name",
		"-oSomething@a":         "not a user name",
		"a;reboot":              "not a host name",
		":4":                    "not a host name",
		"n[3-1]":                "rising range",
		"n[1-3":                 "no ]",
		"n[1-4000000000]":       "more than 65536 hosts",
		"n[1-999]m[1-999]":      "more than 65536 hosts",
		"you@a,me@a":            "two users",
	} {
		_, err := parse("ok\r\n\r\n" + line)
		if err == nil || !strings.HasPrefix(err.Error(), "hosts:3: ") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gave %v; want hosts:3 and %q", line, err, cause)
		}
	}
	for text, cause := range map[string]string{"# nothing\n": "no host", strings.Repeat("\n", maxFileBytes+1): "at most 16 MiB"} {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v; want %q", err, cause)
		}
	}
}

func TestPlace(t *testing.T) {
	for _, c := range []struct {
		hosts  string
		layout Layout
		want   string // each rank's host, or part of the error
	}{
		{"a:4,b:4,c:4", Layout{Ranks: 6}, "aaaabb"},
		{"a:4,b:4,c:4", Layout{Ranks: 6, Order: ByNode}, "abcabc"},
		{"a:4,b:4,c:4", Layout{}, "aaaabbbbcccc"},
		{"a:4,b:4", Layout{PerHost: 1}, "ab"},
		{"a,b", Layout{Ranks: 5, PerHost: 2}, "aabba"},
		{"a:2,b", Layout{Ranks: 7}, "aabaaba"},
		{"a,b:3", Layout{Ranks: 6, Order: ByNode}, "abbbab"},
		{"a slots=1 max_slots=2,b", Layout{Ranks: 6}, "ababbb"},
		{"a slots=0,b", Layout{Ranks: 3, PerHost: 2}, "bbb"},
		{"b,a:4,c:0,b", Layout{Order: ByEntry}, "bab"},
		{"b,a max_slots=1,b", Layout{Ranks: 5, Order: ByEntry}, "babbb"},
		{"a slots=0", Layout{Ranks: 1}, "none can take a rank"},
		{"a max_slots=2", Layout{Ranks: 3}, "add up to 2"},
		{"a", Layout{Ranks: 1025}, "at most 1024"},
		{"n[1-65]:1024", Layout{}, "at most 65536"},
	} {
		var l List
		if err := l.Add(c.hosts); err != nil {
			t.Fatal(err)
		}
		if got := placement(&l, c.layout); !matches(got, c.want) {
			t.Errorf("%s %+v gave %q; want %s", c.hosts, c.layout, got, c.want)
		}
	}
}

// placement gives each rank's host, or the error.
func placement(l *List, layout Layout) (text string) {
	placed, err := l.Place(layout)
	if err != nil {
		return "error: " + err.Error()
	}
	for _, h := range placed {
		text += l.Hosts[h].Name
	}
	return text
}

func matches(got, want string) bool {
	return got == want || strings.HasPrefix(got, "error: ") && strings.Contains(got, want)
}

func TestTypedHostsPickFromAFile(t *testing.T) {
	for typed, want := range map[string]string{
		"b:2": "[{b me 22 2 4}]",
		"B,a": "[{b me 22 3 4} {a  0 2 0}]",
		"b,b": "[{b me 22 2 4}]",
		"b,c": "[{a  0 2 0} {b me 22 4 5} {c  0 1 0}]",
	} {
		var l List
		if err := errors.Join(l.read("hosts", strings.NewReader("a\nme@b:3 max_slots=4 port=22\na")), l.Add(typed)); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(l.Picked().Hosts); got != want {
			t.Errorf("%s gave %s; want %s", typed, got, want)
		}
	}
}

// FuzzRead checks that whatever is accepted is safe to give to ssh, and reads the
// same once written out plainly.
func FuzzRead(f *testing.F) {
	f.Add("a slots=4 max_slots=8\r\nme@b:2 # note\n")
	f.Add("n[01-03,07],[::1]:2\nfe80::1%lo")
	f.Fuzz(func(t *testing.T, text string) {
		hosts, err := parse(text)
		if err != nil {
			return
		}
		for _, h := range hosts[:min(len(hosts), 50)] {
			if h.Slots < 0 || strings.HasPrefix(h.User, "-") || h.Name[0] == '-' || strings.ContainsAny(h.User+h.Name, " \t\n;$'\"`") {
				t.Fatalf("accepted %+v", h)
			}
			if again, err := parse(h.Name + " slots=1"); err != nil || again[0].Name != h.Name {
				t.Fatalf("%q read back as %v, %v", h.Name, again, err)
			}
		}
	})
}
