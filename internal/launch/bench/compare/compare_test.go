package compare

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/launch/bench/measure"
)

func TestPatternsPickRows(t *testing.T) {
	chosen, err := choose([]string{"^tcp/.*/8b", "launch"})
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
		if _, err := choose([]string{"latency", pattern}); err == nil {
			t.Errorf("%q was accepted", pattern)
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

func TestEveryRowCanRunAndHasItsTwin(t *testing.T) {
	seen := map[string]bool{}
	for _, s := range settings {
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
			if bytes.Contains(twinSource, []byte(`{"`+r.Op+`",`)) != r.hasTwin() {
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
