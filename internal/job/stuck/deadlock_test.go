package stuck

import (
	"testing"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/job/control"
)

func TestOnlyRanksThatWaitForEachOtherAreDeadlocked(t *testing.T) {
	still := func(waits ...control.Wait) *control.Message {
		state := &control.Message{Still: true, Waits: waits, Entered: map[uint64]uint64{}}
		for _, w := range waits {
			state.Entered[w.CommID] = w.Collective
		}
		return state
	}
	from := func(rank int) control.Wait { return control.Wait{Peer: rank} }
	anyone, barrier := from(fault.Nobody), control.Wait{Peer: 1, CommID: 5, Collective: 1, Members: []int{0, 1, 2}}
	const gone = 3
	for name, c := range map[string]struct {
		states [3]*control.Message
		want   bool
	}{
		"a cycle beside a rank that computes": {[3]*control.Message{still(from(1)), still(from(0))}, true},
		"a chain to a rank that computes":     {[3]*control.Message{still(from(1)), still(from(2))}, false},
		"a cycle in which one rank moves":     {[3]*control.Message{still(from(1)), {Waits: []control.Wait{from(0)}}}, false},
		"a cycle with a way out":              {[3]*control.Message{still(from(1)), still(from(0), from(2))}, false},
		"wildcards, with one rank to hear":    {[3]*control.Message{still(anyone), still(anyone)}, false},
		"wildcards everywhere":                {[3]*control.Message{still(anyone), still(anyone), still(anyone)}, true},
		"a barrier that a rank is late for":   {[3]*control.Message{still(barrier), still(barrier)}, false},
		"a barrier against a receive":         {[3]*control.Message{still(barrier), still(from(0))}, true},
		"a server that waits for another job": {[3]*control.Message{still(control.Wait{Peer: fault.Nobody, Guests: true}), still(from(0)), still(from(0))}, false},
		"a rank that waits for itself, alone": {[3]*control.Message{still(from(0))}, true},
		"ranks of which nothing is yet known": {},
	} {
		states := map[int]*control.Message{0: c.states[0], 1: c.states[1], 2: c.states[2]}
		if got := Deadlocked(4, states, func(rank int) bool { return rank == gone }); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
