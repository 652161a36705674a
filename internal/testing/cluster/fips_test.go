//go:build cluster && linux

package cluster

import "testing"

func TestRanksInEveryFIPSModeFormOneEncryptedJob(t *testing.T) {
	boring := inDir("probe-boring")
	if err := shell(`CGO_ENABLED=1 GOEXPERIMENT=boringcrypto go build -tags cluster -o "$1" ./probe`, boring); err != nil {
		t.Fatal(err)
	}
	// Every rank messages every other, so each mode meets itself and the rest.
	command := words("shmrun -simulate -H a,b,c,d,e,f -encrypt -n 2", boring, "where", ":", "-n", "1", probe, "where")
	command = append(command, words(": -n 2 -x GODEBUG=fips140=only", probe, "where")...)
	command = append(command, words(": -n 1 -x GODEBUG=fips140=on", probe, "where")...)
	checkPlaces(t, start(t, command).succeeds(), 6, 6)
}
