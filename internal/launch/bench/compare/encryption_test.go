package compare

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
)

func TestEveryFormatSaysWhoEncrypted(t *testing.T) {
	encrypted := map[string][]string{
		"table":    {"8B (encrypted)", "every MPI sends in clear"},
		"markdown": {"8B (encrypted)", "every MPI sends in clear"},
		"json":     {`"encrypted": true`, "every MPI sends in clear"},
		"svg":      {"shmcomm encrypted, MPI in clear"},
	}
	inClear := map[string][]string{
		"table":    {"8B (clear)", "nobody encrypts"},
		"markdown": {"8B (clear)", "nobody encrypts"},
		"json":     {`"encrypted": false`, "nobody encrypts"},
		"svg":      {"all in clear"},
	}
	for _, test := range []struct {
		variable, args, flag string
		says                 map[string][]string
	}{
		{"", "^tcp/latency/8B", "-encrypt=true", encrypted},
		{"", "-encrypt=false ^tcp/latency/8B", "-encrypt=false", inClear},
		{"off", "^tcp/latency/8B", "-encrypt=false", inClear},
		{"off", "-encrypt -H a,b ^2x1/wildcard", "-encrypt=true", map[string][]string{"table": {"(encrypted)"}}},
	} {
		t.Setenv("SHMCOMM_ENCRYPT", test.variable)
		o, err := parse(strings.Fields(test.args), io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		s, r := o.settings[0], testReport(1)
		if j, _ := ours("shmrun").job(s); !slices.Contains(j.Args, test.flag) {
			t.Errorf("%s: launched as %q", test.args, j.Args)
		}
		for _, name := range []string{ourName, "a"} {
			r.add(s, entrant{name: name, rows: s.rows}, taken(0, 0, 100))
		}
		r.judge()
		for _, format := range formats {
			var w bytes.Buffer
			format.Write(&w, r)
			for _, want := range test.says[format.Name] {
				if !strings.Contains(w.String(), want) {
					t.Errorf("%s: the %s format lacks %q:\n%s", test.args, format.Name, want, &w)
				}
			}
		}
	}
}
