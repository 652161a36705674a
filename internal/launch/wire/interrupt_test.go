package wire

import (
	"os"
	"slices"
	"syscall"
	"testing"
)

func TestAHangUpGivesWayToTheSignalItOvertook(t *testing.T) {
	const hup, term, quit = syscall.SIGHUP, syscall.SIGTERM, syscall.SIGQUIT
	for _, c := range []struct {
		caught, others []syscall.Signal
		want           syscall.Signal
	}{
		{caught: []syscall.Signal{hup}, want: hup},
		{caught: []syscall.Signal{term, hup}, want: term},
		{caught: []syscall.Signal{hup, hup, quit, term}, others: []syscall.Signal{quit}, want: term},
	} {
		rest := make(chan os.Signal, len(c.caught))
		for _, sig := range c.caught[1:] {
			rest <- sig
		}
		var others []syscall.Signal
		got := MeantBy(c.caught[0], rest, func(sig syscall.Signal) { others = append(others, sig) })
		if got != c.want || !slices.Equal(others, c.others) {
			t.Errorf("%v gave %v, and passed on %v", c.caught, got, others)
		}
	}
}
