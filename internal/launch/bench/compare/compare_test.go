package compare

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/launch/bench/measure"
)

func TestPatternsPickRows(t *testing.T) {
	chosen, err := choose(localSettings, []string{"^tcp/(latency|allreduce)/8b", "launch"})
	var names []string
	for _, s := range chosen {
		for _, r := range s.rows {
			names = append(names, s.rowName(r))
		}
	}
	if want := []string{"tcp/latency/8B", "tcp/allreduce/8B", "start/launch"}; err != nil || !slices.Equal(names, want) {
		t.Errorf("got %q, %v; want %q", names, err, want)
	}
	for _, pattern := range []string{"(", "nothing"} {
		if _, err := choose(localSettings, []string{"latency", pattern}); err == nil {
			t.Errorf("%q was accepted", pattern)
		}
	}
}

func TestBadHostsAreNamed(t *testing.T) {
	for args, cause := range map[string]string{
		"-H a":         "at least 2",
		"-H a,b,a":     "a is listed twice",
		"-H a:4,b:4":   "no slots",
		"-H a,,b":      `"" is not`,
		"-H a,b ^6x1/": "no row matches",
		"-one-machine": "needs -H",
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

func twinText(t *testing.T) (text []byte) {
	files, err := twinSource.ReadDir("twin")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		more, err := twinSource.ReadFile("twin/" + file.Name())
		if err != nil {
			t.Fatal(err)
		}
		text = append(text, more...)
	}
	return text
}

func TestEveryRowCanRunAndHasItsTwin(t *testing.T) {
	seen, twin := map[string]bool{}, twinText(t)
	for _, s := range slices.Concat(localSettings, settingsOn(strings.Fields("a b c d e f"), true)) {
		for _, r := range s.rows {
			name := s.rowName(r)
			if seen[name] {
				t.Errorf("%s is there twice", name)
			}
			if seen[name] = true; s.wholeLaunch {
				continue
			}
			if op, err := measure.Find(r.Op); err != nil || op.Admits(r.Bytes, s.ranks) != nil {
				t.Errorf("%s cannot run", name)
			}
			if bytes.Contains(twin, []byte(`{"`+r.Op+`",`)) != r.hasTwin() {
				t.Errorf("%s: hasTwin disagrees with the twin", name)
			}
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
