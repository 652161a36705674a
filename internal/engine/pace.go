package engine

import (
	"math/bits"
	"time"
)

// A large message from a neighbor that is waiting can come in chunks or by the
// kernel's single copy. Either may take several times as long as the other. That
// depends on the processor, on how near the ranks are just now, and on whether the
// program has just written the data. So the receiver times both, and keeps to the quicker.

type way uint8

const (
	untimed way = iota
	byChunks
	bySingleCopy
)

// paces are what is known of one sender's messages: up to 256 KiB, 1 MiB, 4 MiB, and longer.
type paces [4]pace

type pace struct{ chunks, singleCopy wayPace }

type wayPace struct {
	perByte float64       // nanoseconds, lately
	runs    int           // since it was last forgotten, up to trialRuns
	unused  time.Duration // what the other way has taken since this one last ran
}

const (
	// trialRuns lets a way warm the caches that it needs before it is judged.
	trialRuns = 3
	// A way is tried again once the other has taken as long as this many runs of it.
	// So trials take about 3% of the time, however slow the loser is.
	retryAfter = 100
	// One run, which may have been interrupted, raises a way's figure by at most this factor.
	steepestRise = 1.5
)

func (p *paces) of(size int) *pace {
	return &p[min((bits.Len(uint(size-1)>>18)+1)/2, len(p)-1)]
}

func (p *pace) choose() way {
	switch {
	case p.chunks.runs < trialRuns:
		return byChunks
	case p.singleCopy.runs < trialRuns, p.singleCopy.perByte < p.chunks.perByte:
		return bySingleCopy
	}
	return byChunks
}

func (p *pace) record(w way, size int, took time.Duration) {
	used, other := &p.chunks, &p.singleCopy
	if w == bySingleCopy {
		used, other = other, used
	}
	perByte := float64(max(took, 1)) / float64(size) // zero could never rise
	switch {
	case used.runs == trialRuns:
		perByte = min(perByte, used.perByte*steepestRise)
	case used.runs > 0:
		perByte = min(perByte, used.perByte)
	}
	*used = wayPace{perByte: perByte, runs: min(used.runs+1, trialRuns)}
	other.unused += took
	if other.runs == trialRuns && float64(other.unused) > retryAfter*other.perByte*float64(size) {
		*other = wayPace{}
	}
}

// startTimingLocked chooses r's way, and starts the clock on it.
func (e *Engine) startTimingLocked(r *request) {
	if r.peer.paces == nil {
		r.peer.paces = new(paces)
	}
	r.way, r.began = r.peer.paces.of(int(r.head.size)).choose(), e.now()
}

// recordPaceLocked is for a transfer that has arrived whole.
func (e *Engine) recordPaceLocked(r *request) {
	if r.way != untimed {
		size := int(r.head.size)
		r.peer.paces.of(size).record(r.way, size, e.now()-r.began)
	}
}
