package hostmem

import (
	"bytes"
	"testing"

	"github.com/shmcomm/shmcomm/internal/frame"
)

func TestWhoHearsNews(t *testing.T) {
	leave := func(hosts []*Host) { hosts[1].Leave(frame.Signature{}) }
	abort := func(hosts []*Host) { hosts[1].Abort(1, nil) }
	ended := func(retell bool) func([]*Host) {
		return func(hosts []*Host) { hosts[0].Neighbors[1].Ended(retell) }
	}
	nothing := func([]*Host) {}
	for _, c := range []struct {
		name              string
		before, event     func([]*Host)
		fate              Fate
		news              bool
		asleep, computing woken
	}{
		{"leaving", nothing, leave, Left, true, both, neither},
		{"death", nothing, ended(false), Dead, true, progressOnly, progressOnly},
		{"death seen twice", ended(false), ended(false), Dead, false, neither, neither},
		{"end after leaving", leave, ended(false), Left, false, neither, neither},
		{"leaving retold", leave, ended(true), Left, true, both, neither},
		{"abort", nothing, abort, Present, true, progressOnly, progressOnly},
		{"second abort", func(hosts []*Host) { hosts[0].Abort(0, nil) }, abort, Present, false, neither, neither},
	} {
		t.Run(c.name, func(t *testing.T) {
			hosts := attachAll(4)
			c.before(hosts)
			h := hosts[2]
			h.TakeNews()
			sleeper, worker := asleep(h), computing(hosts[3])
			c.event(hosts)
			expectWoken(t, "asleep", sleeper, c.asleep)
			expectWoken(t, "computing", worker, c.computing)
			if fate := h.Neighbors[1].Fate(); fate != c.fate || h.HasNews() != c.news {
				t.Errorf("the fate is %d and HasNews %v, want %d and %v", fate, h.HasNews(), c.fate, c.news)
			}
			h.TakeNews()
			if h.HasNews() {
				t.Error("there is still news after TakeNews")
			}
		})
	}
}

func TestLeavingRecordsLastCall(t *testing.T) {
	hosts := attachAll(2)
	last := frame.Signature{Seq: 3, Digest: 4, Call: frame.Call{5, 6, 7}}
	hosts[1].Leave(last)
	if got := hosts[0].Neighbors[1].LastCall(); got != last {
		t.Errorf("LastCall is %v, want %v", got, last)
	}
}

func TestFirstAbortStands(t *testing.T) {
	hosts := attachAll(3)
	if _, _, ok := hosts[0].Aborted(); ok {
		t.Error("a new job is aborted")
	}
	long := pattern(MaxCause + 1)
	hosts[2].Abort(40, long)
	hosts[1].Abort(1, []byte("later"))
	if by, cause, ok := hosts[0].Aborted(); !ok || by != 40 || !bytes.Equal(cause, long[:MaxCause]) {
		t.Errorf("Aborted returned %d, %d bytes, %v", by, len(cause), ok)
	}
}
