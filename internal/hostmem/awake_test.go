package hostmem

import (
	"testing"

	"github.com/shmcomm/shmcomm/internal/frame"
)

func TestARankThatHasGoneIsNotAwake(t *testing.T) {
	for name, goes := range map[string]func([]*Host){
		"left": func(hosts []*Host) { hosts[1].Leave(frame.Signature{}) },
		"died": func(hosts []*Host) { hosts[0].Neighbors[1].Ended(false) },
	} {
		for _, asleep := range []bool{false, true} {
			hosts := attachAll(3)
			expect := func(when string) {
				if awake := hosts[0].Awake(); awake != 2 {
					t.Errorf("%s, asleep %v: %d of 3 are awake %s", name, asleep, awake, when)
				}
			}
			if asleep {
				hosts[1].AddAsleep(1)
			}
			goes(hosts)
			expect("at once")
			hosts[2].Neighbors[1].Ended(true)
			expect("once another has seen it end")
			hosts[1].AddAsleep(-1)
			expect("once its last call has woken")
		}
	}
}
