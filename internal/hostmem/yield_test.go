package hostmem

import (
	"testing"
	"time"
)

// loseSlice has a yield at now return a time slice later, and returns when yielding may resume.
func loseSlice(cpu CPU, now time.Duration) time.Duration {
	cpu.GiveAway(now)
	now += 3 * time.Millisecond
	cpu.Regained(now)
	for !cpu.GiveAway(now) {
		now += time.Millisecond
	}
	return now
}

func TestBansGrowBesideBusyProcess(t *testing.T) {
	cpu, now := attachAll(2)[0].CPU(3), time.Hour
	for _, want := range []time.Duration{0, 4, 16, 64, 256, 512, 512} {
		next := loseSlice(cpu, now)
		if ban := (next-now)/time.Millisecond - 3; ban != want {
			t.Fatalf("a ban of %d ms, not %d", ban, want)
		}
		now = next
	}
}

func TestOtherRanksTurnsAreNoSlowYield(t *testing.T) {
	hosts, now := attachAll(32), time.Hour
	hosts[0].CPU(0).GiveAway(now)
	for range 10 { // each rank's own yield takes 16 ms
		for _, h := range hosts {
			h.CPU(0).Regained(now)
			now += SlowYield / 2
			if !h.CPU(0).GiveAway(now) {
				t.Fatal("yielding is banned")
			}
		}
	}
}

func TestBanIsOfOneCPUUntilLifted(t *testing.T) {
	hosts := attachAll(2)
	now := loseSlice(hosts[0].CPU(0), time.Hour) + SlowYield
	hosts[0].CPU(0).Regained(now)
	if hosts[1].CPU(0).GiveAway(now) || !hosts[1].CPU(1).GiveAway(now) {
		t.Error("the ban is not that of every rank on just that CPU")
	}
	hosts[1].CPU(0).LiftBan()
	if !hosts[0].CPU(0).GiveAway(now) {
		t.Error("the ban was not lifted")
	}
}
