package engine

import (
	"testing"
	"time"
)

// runPace makes that many transfers at invented costs. It returns the time that they took.
func runPace(p *pace, transfers int, chunks, single time.Duration) (total time.Duration) {
	for range transfers {
		w, took := p.choose(), chunks
		if w == bySingleCopy {
			took = single
		}
		p.record(w, 1<<20, took)
		total += took
	}
	return total
}

func TestPaceKeepsToTheQuickerWay(t *testing.T) {
	const transfers, quick = 20000, 100 * time.Microsecond
	var p pace
	for _, phase := range []struct {
		name           string
		chunks, single time.Duration
	}{
		{"chunks win narrowly", quick, quick * 5 / 4},
		{"a single copy wins", 3 * quick, quick},
		{"chunks win by far", quick, 20 * quick},
		{"a single copy wins again", 2 * quick, quick},
	} {
		runPace(&p, transfers, phase.chunks, phase.single)
		if took := runPace(&p, transfers, phase.chunks, phase.single); took > transfers*quick*104/100 {
			t.Errorf("%s: the transfers took %v, and could have taken %v", phase.name, took, transfers*quick)
		}
	}
}

func TestPaceIgnoresOneInterruptedTransfer(t *testing.T) {
	var p pace
	runPace(&p, 2*trialRuns, 100*time.Microsecond, 200*time.Microsecond)
	if p.record(byChunks, 1<<20, 5*time.Millisecond); p.choose() != byChunks {
		t.Error("it has left the quicker way")
	}
}

func TestPacesAreKeptApartBySize(t *testing.T) {
	var p paces
	for size, class := range map[int]int{1: 0, 256 << 10: 0, 256<<10 + 1: 1, 1 << 20: 1, 1<<20 + 1: 2, 4 << 20: 2, 4<<20 + 1: 3, 1 << 30: 3} {
		if p.of(size) != &p[class] {
			t.Errorf("%d bytes are not in class %d", size, class)
		}
	}
}
