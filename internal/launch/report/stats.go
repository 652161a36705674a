package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/shmcomm/shmcomm/internal/job/stuck"
)

// A rank is called a straggler if it caused at least this much waiting, and at
// least this part of the longest wait of any rank.
const (
	minDelay     = time.Millisecond
	minDelayPart = 0.1
)

// Stats gives each rank's totals, and names the rank that held the others up.
func (l *Ledger) Stats() string {
	waitedFor, caused, longest := l.delays()
	lines := []string{"rank\tcalls\tbytes\twaiting\twaited for"}
	reported := false
	for rank, r := range l.Ranks {
		if t := r.Totals; t != nil {
			reported = true
			lines = append(lines, fmt.Sprintf("%d\t%d\t%d\t%v\t%v", rank, t.Calls, t.Bytes, stuck.Rounded(t.Waiting), stuck.Rounded(waitedFor[rank])))
		} else {
			lines = append(lines, fmt.Sprintf("%d\t-\t-\t-\t%v", rank, stuck.Rounded(waitedFor[rank])))
		}
	}
	if !reported {
		return "no statistics: no rank sent any"
	}
	text := "statistics\n" + stuck.Align(lines)
	worst := slices.Index(caused, slices.Max(caused))
	if caused[worst] < minDelay || caused[worst].Seconds() < minDelayPart*longest.Seconds() {
		return text + "no rank held the others up"
	}
	return text + fmt.Sprintf("straggler: %s (the others waited %v for it in all)", l.name(worst), stuck.Rounded(waitedFor[worst]))
}

// delays sums up, for each rank, how long the others waited for it, and how much
// of that it caused. A rank that itself waited as long as its waiter did only
// passed a delay on, so its own waiting comes off each waiter's.
func (l *Ledger) delays() (waitedFor, caused []time.Duration, longest time.Duration) {
	waitedFor, caused = make([]time.Duration, len(l.Ranks)), make([]time.Duration, len(l.Ranks))
	for waiter, r := range l.Ranks {
		if r.Totals == nil {
			continue
		}
		longest = max(longest, r.Totals.Waiting)
		for rank, waited := range r.Totals.WaitedFor {
			if rank < 0 || rank >= len(l.Ranks) || rank == waiter {
				continue
			}
			waitedFor[rank] += waited
			if own := l.Ranks[rank].Totals; own != nil {
				waited -= own.Waiting
			}
			caused[rank] += max(waited, 0)
		}
	}
	return waitedFor, caused, longest
}
