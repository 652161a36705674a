package report

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/job/control"
)

func own(cause string, code int) *control.Failure {
	return &control.Failure{Cause: cause, Blame: fault.Nobody, Code: code}
}

func blaming(rank int) *control.Failure {
	return &control.Failure{Cause: "peer gone", Blame: rank, Code: 1}
}

// agreed is rank 1's failure, as every rank gets it.
func agreed(wrapping string) *control.Failure {
	f := own(wrapping+"rank 1 failed: no file", 1)
	f.Agreed = &control.Agreed{Owner: 1, Cause: wrapping + "no file"}
	return f
}

// giveUp ends a rank that another has hindered, with an error in its own words.
func giveUp(l *Ledger, rank, hinderer int) {
	l.Hear(rank, &control.Message{Kind: control.Hindered, Failure: blaming(hinderer)})
	l.Hear(rank, &control.Message{Kind: control.Failed, Failure: own("gave up", 1)})
	l.Exit(rank, Exit{Code: 1})
}

func TestVerdict(t *testing.T) {
	for _, c := range []struct {
		events  func(l *Ledger)
		settled bool
		want    Verdict
	}{
		{func(l *Ledger) { l.Fail(0, blaming(1)); l.Fail(1, blaming(2)); l.Exit(2, Exit{Code: 3}) },
			true, Verdict{3, "rank 2 exited with code 3\nranks 0-1 failed as a result"}},
		{func(l *Ledger) { l.Fail(0, blaming(2)); l.Fail(2, own("panic: x\nstack\n", 2)) },
			false, Verdict{2, "rank 2 failed: panic: x\nstack\nrank 0 failed as a result"}},
		{func(l *Ledger) { l.Exit(2, Exit{}); l.Fail(3, blaming(2)) },
			true, Verdict{1, "rank 2 exited with code 0 while other ranks still needed it\nrank 3 then failed: peer gone"}},
		{func(l *Ledger) { l.Ranks[2].Left = true; l.Fail(3, blaming(2)) },
			false, Verdict{1, "rank 2 left the job while other ranks still needed it\nrank 3 then failed: peer gone"}},
		{func(l *Ledger) { l.Fail(1, blaming(0)); l.Fail(0, blaming(1)) },
			false, Verdict{1, "rank 1 failed: peer gone\nrank 0 failed as a result"}},
		{func(l *Ledger) { l.Exit(0, Exit{Code: 1}); l.Exit(3, Exit{Code: 137, Signal: "SIGKILL"}) },
			true, Verdict{137, "rank 3 was killed by SIGKILL\nalso, rank 0 exited with code 1"}},
		{func(l *Ledger) {
			l.Fail(1, own("no file", 1))
			l.Fail(3, own("no file", 1))
			l.Fail(0, own("no file", 1))
		},
			false, Verdict{1, "rank 1 failed: no file\nranks 0,3 ended the same way"}},
		{func(l *Ledger) { l.Ranks[0].Hindrance = blaming(2); l.Exit(0, Exit{Code: 9}); l.Exit(2, Exit{Code: 2}) },
			true, Verdict{2, "rank 2 exited with code 2\nrank 0 failed as a result"}},
		{func(l *Ledger) { l.Fail(0, agreed("")); l.Fail(1, agreed("")); l.Fail(2, agreed("")) },
			false, Verdict{1, "rank 1 failed: no file\nranks 0,2 failed as a result"}},
		{func(l *Ledger) { l.Fail(0, agreed("a: ")); l.Fail(1, agreed("b: ")) },
			false, Verdict{1, "rank 0 failed: a: rank 1 failed: no file\nalso, rank 1 failed: b: no file"}},
		{func(l *Ledger) { l.Fail(0, agreed("")); l.Fail(1, own("panic: x", 2)) },
			false, Verdict{1, "rank 0 failed: rank 1 failed: no file\nalso, rank 1 failed: panic: x"}},
		{func(l *Ledger) { l.Fail(1, blaming(0)); l.Fail(0, agreed("")) },
			false, Verdict{1, "rank 0 failed: rank 1 failed: no file\nrank 1 failed as a result"}},
		{func(l *Ledger) { l.Fail(0, agreed("")); l.Exit(0, Exit{Code: 1}) },
			false, Verdict{1, "rank 0 failed: rank 1 failed: no file"}},
		{func(l *Ledger) { giveUp(l, 0, 2) }, false, Verdict{1, "rank 0 failed: gave up"}},
		{func(l *Ledger) { giveUp(l, 0, 2); l.Exit(2, Exit{Code: 3}) },
			true, Verdict{3, "rank 2 exited with code 3\nalso, rank 0 failed: gave up"}},
		{func(l *Ledger) { giveUp(l, 0, 2); l.Exit(2, Exit{}) }, true, Verdict{1, "rank 0 failed: gave up"}},
		{func(l *Ledger) { giveUp(l, 0, 2); l.Excuse(2, Exit{Code: 3}) }, true, Verdict{1, "rank 0 failed: gave up"}},
		{func(l *Ledger) { giveUp(l, 0, 2); giveUp(l, 2, 0) }, true, Verdict{1, "rank 0 failed: gave up\nrank 2 ended the same way"}},
		{func(l *Ledger) { l.Fail(0, blaming(1)); giveUp(l, 1, 2) }, false, Verdict{1, "rank 1 failed: gave up\nrank 0 failed as a result"}},
		{func(l *Ledger) { l.Fail(0, blaming(1)); giveUp(l, 1, 0) }, true, Verdict{1, "rank 1 failed: gave up\nrank 0 failed as a result"}},
		{func(l *Ledger) { giveUp(l, 0, 1); giveUp(l, 1, 2); l.Exit(2, Exit{Code: 3}) },
			true, Verdict{3, "rank 2 exited with code 3\nalso, ranks 0-1 failed: gave up"}},
		{func(l *Ledger) { l.Fail(3, blaming(0)); giveUp(l, 0, 1); l.Fail(1, blaming(0)) },
			true, Verdict{1, "rank 0 failed: gave up\nranks 1,3 failed as a result"}},
		{func(l *Ledger) { l.Fault(1, "aborted", 256) }, true, Verdict{1, "rank 1 aborted"}},
		{func(l *Ledger) { l.Fail(1, blaming(99)); l.Exit(1, Exit{}) }, true, Verdict{1, "rank 1 failed: peer gone"}},
	} {
		l := NewLedger(make([]string, 4))
		c.events(l)
		if l.Verdict() != c.want || l.Settled() != c.settled {
			t.Errorf("got %d, settled %v\n%vwant %d, settled %v\n%v", l.Verdict().Code, l.Settled(), l.Verdict(), c.want.Code, c.settled, c.want)
		}
	}
}

func TestWaits(t *testing.T) {
	l := NewLedger(make([]string, 7))
	for rank := range 5 {
		l.Ranks[rank].Joined = true
	}
	l.Ranks[4].Left = true
	l.Exit(6, Exit{})
	got := l.Waits(map[int]*control.Message{
		0: {Entered: map[uint64]uint64{9: 5}, Waits: []control.Wait{
			{Call: "Barrier", Comm: "world/1", CommID: 9, Peer: fault.Nobody, Collective: 5, Members: []int{0, 1, 2}, For: 1234567890}}},
		1: {Entered: map[uint64]uint64{9: 4}, Waits: []control.Wait{{Call: "Recv", Comm: "world", Peer: 0, Tag: "7", For: time.Second}}},
		2: {Entered: map[uint64]uint64{9: 5}},
	}, func(int) bool { return false })
	want := `rank  call                  communicator  peer  tag  waiting
0     Barrier               world/1       -     -    1.23s
1     Recv                  world         0     7    1s
2     (not in a call)
3     (does not answer)
4     (has left the job)
5     (has not joined)
6     (exited with code 0)
not arrived at collective 5 of world/1: rank 1
a cycle of ranks, each waiting for the next: 0 -> 1 -> 0
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestLargeJobsMergeEqualRows(t *testing.T) {
	got := NewLedger(make([]string, 1000)).Waits(nil, func(rank int) bool { return rank != 7 })
	if strings.Count(got, "\n") != 3 || !strings.Contains(got, "0-6,8-999  (waits for the others to join)") {
		t.Errorf("got\n%s", got)
	}
}

func TestStragglerIsNotTheRelay(t *testing.T) {
	waits := func(rank int, d time.Duration) *control.Totals {
		return &control.Totals{Calls: 1, Waiting: d, WaitedFor: map[int]time.Duration{rank: d}}
	}
	l := NewLedger(make([]string, 5))
	for rank := range 3 {
		l.Ranks[rank].Totals = waits(3, 1010*time.Millisecond)
	}
	l.Ranks[3].Totals, l.Ranks[4].Totals = waits(4, time.Second), waits(3, time.Millisecond)
	if got := l.Stats(); !strings.Contains(got, "straggler: rank 4 ") {
		t.Errorf("got\n%s", got)
	}
	l.Ranks[4].Totals = waits(3, time.Second)
	if got := l.Stats(); strings.Contains(got, "straggler") {
		t.Errorf("with even waits, got\n%s", got)
	}
}

func TestTraceAlignsClocksAndKeepsOverlappingCallsApart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace.json")
	trace, err := CreateTrace(path, []string{"a", "b"})
	if err != nil {
		t.Fatal(err)
	}
	const behind = int64(2 * time.Second) // is the clock of rank 1's host
	at := trace.began - behind
	for _, journey := range []int64{5e6, 0, 9e6} {
		trace.Heard("b", at, trace.began+journey)
	}
	trace.Add(1, []control.Event{
		{Name: "Send", Comm: `"w"`, Start: at + 1000, Duration: 2000, Peer: 0, Tag: 0, Bytes: 8},
		{Name: "Recv", Start: at + 2000, Duration: 2000, Peer: -1, Tag: -1},
		{Name: "Barrier", Start: at + 5000, Duration: 1000, Peer: -1, Tag: -1},
	})
	if err := trace.Close(); err != nil {
		t.Fatal(err)
	}
	var file struct{ TraceEvents []traceEvent }
	data, _ := os.ReadFile(path)
	if err := json.Unmarshal(data, &file); err != nil || len(file.TraceEvents) != 5 {
		t.Fatalf("%v\n%s", err, data)
	}
	send, recv, barrier := file.TraceEvents[2], file.TraceEvents[3], file.TraceEvents[4]
	if send.Start != 1 || send.Duration != 2 || send.Process != 2 || send.Thread == recv.Thread || send.Thread != barrier.Thread ||
		!strings.Contains(string(data), `"peer":0,"tag":0,"bytes":8`) {
		t.Errorf("got\n%s", data)
	}
}
