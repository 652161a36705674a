package compare

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
)

func TestEveryFormatSaysWhoEncrypted(t *testing.T) {
	encrypted := map[string]string{"table": "(shmcomm encrypted, MPI in clear)", "csv": ",true,"}
	inClear := map[string]string{"table": "(all in clear)", "csv": ",false,"}
	for _, test := range []struct {
		variable, args, flag string
		says                 map[string]string
	}{
		{"", "^tcp/add", "-encrypt=true", encrypted},
		{"", "-encrypt=false ^tcp/add", "-encrypt=false", inClear},
		{"off", "^tcp/add", "-encrypt=false", inClear},
		{"off", "-encrypt -H a,b ^2x1/barrier", "-encrypt=true", encrypted},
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
			r.add(s, name, taken(0, 0, 100))
		}
		r.judge()
		for _, format := range formats {
			var w bytes.Buffer
			format.Write(&w, r)
			if want := test.says[format.Name]; want == "" || !strings.Contains(w.String(), want) {
				t.Errorf("%s: the %s format lacks %q:\n%s", test.args, format.Name, want, &w)
			}
		}
	}
}
