package compare

import (
	"io"
	"slices"
	"strings"
	"testing"
)

func TestBadArgumentsAreNamed(t *testing.T) {
	for args, cause := range map[string]string{
		"-H a":            "at least 2",
		"-H a,b,a":        "a is listed twice",
		"-H a:4,b:4":      "no slots",
		"-H a,,b":         `"" is not`,
		"-H a,b ^6x1/":    "no row matches",
		"-one-machine":    "needs -H",
		"latency (":       "missing closing",
		"latency nothing": `no row matches "nothing"`,
		"-seed -1":        "-seed",
		"-sizes 1x":       "not a size",
		"-sizes 1:1M/64":  "bound/ has more than 2000 rows",
		"-sizes 16M":      "bound/window/16777216B needs buffers of more than 1 GiB",
	} {
		if _, err := parse(strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: %v; want %s", args, err, cause)
		}
	}
}

// Ranks that spin on a shared CPU would lose by far, so both sides or neither must be told.
func TestEveryContenderHearsThatHostsShareAMachine(t *testing.T) {
	contenders := []contender{ours("shmrun"), openMPIOnHosts(mpi{}, false), openMPIOnHosts(mpi{}, true)}
	hints := []string{"SHMCOMM_CPUS=2,8", "mpi_yield_when_idle", "mpi_yield_when_idle"}
	for _, oneMachine := range []bool{false, true} {
		for i, c := range contenders {
			j, _ := c.job(settingsOn([]string{"a", "b", "c"}, oneMachine)[1])
			if !slices.Contains(j.Args, "a:4,b:4") || slices.Contains(j.Args, hints[i]) != oneMachine || slices.Contains(j.Args, "core") == oneMachine {
				t.Errorf("one machine %v: %q", oneMachine, j.Args)
			}
		}
	}
}

func TestEveryoneGoesFirstInTurn(t *testing.T) {
	entrants, order := []entrant{{name: "a"}, {name: "b"}, {name: "c"}}, ""
	for round := range 4 {
		for _, e := range inTurn(entrants, round) {
			order += e.name
		}
	}
	if want := "abc" + "bca" + "cab" + "abc"; order != want {
		t.Errorf("got %s, want %s", order, want)
	}
}

func TestSlowSettingsRunInAThirdOfTheRounds(t *testing.T) {
	for rounds, want := range map[int][]int{1: {0}, 2: {0, 1}, 5: {0, 1, 3}, 11: {0, 2, 5, 8}} {
		var got []int
		for round := range rounds {
			if earlier, due := (setting{slow: true}).turn(round, rounds); due && earlier == len(got) {
				got = append(got, round)
			}
			if earlier, due := (setting{}).turn(round, rounds); !due || earlier != round {
				t.Errorf("a quick setting misses round %d of %d", round, rounds)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("of %d rounds: %v, want %v", rounds, got, want)
		}
	}
}

func TestIntelBorrowsFromMPICH(t *testing.T) {
	mpis := []mpi{{family: intelFamily}, {family: "openmpi", compiler: "a"}, {family: "mpich", compiler: "b"}}
	if err := lendCompiler(mpis[:2]); err == nil || !strings.Contains(err.Error(), "MPICH") {
		t.Errorf("with no MPICH: %v", err)
	}
	if err := lendCompiler(mpis); err != nil || mpis[0].compiler != "b" {
		t.Errorf("got %+v, %v", mpis[0], err)
	}
}

func TestMissingMPIIsNamed(t *testing.T) {
	prefix := t.TempDir()
	if _, err := findMPIs(t.Context(), []string{prefix}); err == nil || !strings.Contains(err.Error(), prefix) {
		t.Errorf("got %v", err)
	}
}
