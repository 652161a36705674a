package chaos

import (
	"math/rand/v2"
	"strings"
	"syscall"
	"time"
)

const (
	// trafficTime is how long ranks go on, once ready, if none is killed.
	// Otherwise they go on until every survivor has found out.
	trafficTime = 50 * time.Millisecond
	// longStop outlasts a cancelled call's patience with a stalled transfer.
	longStop = 300 * time.Millisecond

	nobody = -1
)

// A plan is a round. The test and each rank draw the same one from its seed.
type plan struct {
	Seed       uint64
	Layout     string // a letter for each rank's host
	ByHand     bool   // shmrun would end the survivors of a kill before they noticed it
	KeepGoing  bool   // unless it is told not to
	SingleCopy bool
	Encrypt    bool
	Words      int  // in the largest buffer
	Early      bool // faults begin while links are dialled and memory is first touched
	Victim     int
	Faults     []fault
}

// A fault is a signal to a rank, some time after the one before.
type fault struct {
	After  time.Duration
	Rank   int
	Signal syscall.Signal
}

func newPlan(seed uint64) plan {
	random := rand.New(rand.NewPCG(seed, 0))
	upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
	p := plan{
		Seed:       seed,
		Layout:     pick(random, "AA", "AA", "AAA", "AAAAA", "AB", "AAB", "ABAB", "ABBB"),
		ByHand:     random.IntN(3) > 0,
		SingleCopy: random.IntN(3) > 0,
		Words:      pick(random, 1<<12, 1<<15, 1<<17, 1<<18),
		Early:      random.IntN(4) == 0,
		Encrypt:    seed%4 >= 2,
		Victim:     nobody,
	}
	if seed%16 == 0 { // enough ranks to share lanes
		p.Layout, p.Words = strings.Repeat("A", 18), 1<<13
	}
	stop := func(rank int) { p.Faults = append(p.Faults, fault{upTo(trafficTime / 2), rank, syscall.SIGSTOP}) }
	for range random.IntN(4) {
		rank, length := random.IntN(len(p.Layout)), upTo(trafficTime/5)
		if random.IntN(12) == 0 {
			length += longStop
		}
		stop(rank)
		p.Faults = append(p.Faults, fault{length, rank, syscall.SIGCONT})
	}
	if random.IntN(2) == 0 {
		if p.Victim = random.IntN(len(p.Layout)); random.IntN(3) == 0 {
			stop(p.Victim)
		}
		p.Faults = append(p.Faults, fault{upTo(trafficTime), p.Victim, syscall.SIGKILL})
	}
	return p
}

func (p plan) oneHost() bool { return strings.Trim(p.Layout, "A") == "" }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
