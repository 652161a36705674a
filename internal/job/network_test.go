package job

import (
	"strings"
	"testing"
)

func TestNetworkSettings(t *testing.T) {
	read := func(encrypt, ports string) (Network, error) {
		return ReadNetwork(func(name string) string { return map[string]string{EnvEncrypt: encrypt, EnvPorts: ports}[name] })
	}
	for given, want := range map[[2]string]Network{
		{"", ""}:                 {Encrypt: true},
		{"ON\n", "7000 - 7099 "}: {true, Ports{7000, 7099}},
		{"off", "65535"}:         {false, Ports{65535, 65535}},
	} {
		if got, err := read(given[0], given[1]); got != want || err != nil {
			t.Errorf("%q: got %v, %v", given, got, err)
		}
	}
	for _, ports := range []string{"0", "0-9", "9-8", "7000-", "-7000", "1-65536", "7000:7099", "1-2-3", "1,2", "http"} {
		if _, err := read("", ports); err == nil || !strings.Contains(err.Error(), EnvPorts+`="`+ports) {
			t.Errorf("%q: got %v", ports, err)
		}
	}
	if _, err := read("1", ""); err == nil || !strings.Contains(err.Error(), "want on or off") {
		t.Errorf("got %v", err)
	}
}
