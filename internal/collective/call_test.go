package collective

import (
	"errors"
	"math"
	"testing"

	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/reduce"
)

var (
	plainKind  = Declare(Kind{Name: "test.Plain"})
	rootedKind = DeclareBrief(Kind{Name: "test.Rooted", Rooted: true})

	float64s = datatype.Of[float64]()
)

func packed(c Call, forced choose.Set) (words frame.Call) {
	c.pack(&words, forced)
	return words
}

func TestUnpackUndoesPack(t *testing.T) {
	for _, call := range []Call{
		{Kind: plainKind},
		{Kind: plainKind, Type: &datatype.Info{ID: math.MaxUint64}, Count: NoCount, Op: math.MaxUint8},
		{Kind: rootedKind, Type: float64s, Count: math.MaxInt, Root: 1<<19 - 1, Op: reduce.NonCommutative, Helper: 1<<helperBits - 1},
		{Kind: rootedKind, Root: -1},
	} {
		for _, forced := range []choose.Set{0, choose.Direct | choose.Messages, math.MaxUint16} {
			got, fingerprint, gotForced := unpack(packed(call, forced))
			if call.Type != nil && fingerprint == call.Type.ID {
				got.Type = call.Type
			}
			if got != call || gotForced != forced {
				t.Errorf("%+v with %#x came back as %+v with %#x", call, uint16(forced), got, uint16(gotForced))
			}
		}
	}
	if packed(Call{Kind: plainKind, Root: 3}, 0) != packed(Call{Kind: plainKind}, 0) {
		t.Error("the root counts in a call that has none")
	}
}

func TestDescribe(t *testing.T) {
	for want, words := range map[string]frame.Call{
		"test.Plain()":                        packed(Call{Kind: plainKind}, 0),
		"test.Plain(float64)":                 packed(Call{Kind: plainKind, Type: float64s, Count: NoCount}, 0),
		"test.Plain(0 × float64)":             packed(Call{Kind: plainKind, Type: float64s}, 0),
		"Rooted(1024 × float64, Sum, root 2)": packed(Call{rootedKind, float64s, 1024, 2, reduce.Sum, 0, 0}, 0),
		"an unknown collective()":             {},

		"test.Plain() with SHMCOMM_ALGORITHM set (ring,flat)": packed(Call{Kind: plainKind}, choose.Ring|choose.Flat),
	} {
		if got := describe(words); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if text := describe(frame.Call{math.MaxUint64, math.MaxUint64, math.MaxUint64}); text == "" {
		t.Error("garbled words have no description")
	}
}

func expectMismatch(t *testing.T, err error, want string) {
	t.Helper()
	if !errors.Is(err, fault.ErrMismatch) || err.Error() != want {
		t.Errorf("got %v\nwant a mismatch: %s", err, want)
	}
}

func TestExplain(t *testing.T) {
	mine, theirs := frame.Signature{Seq: 41, Call: packed(Call{Kind: plainKind}, 0)}, packed(Call{Kind: rootedKind}, 0)
	for _, c := range []struct {
		other int
		seq   uint64
		first bool
		want  string
	}{
		{3, 41, true, `ranks disagree at collective 41 of world:
  rank 1 called test.Plain()
  rank 3 called Rooted(root 0)`},
		{0, 41, false, `ranks disagree at or before collective 41 of world:
  rank 0 called Rooted(root 0)
  rank 1 called test.Plain()`},
		{3, 43, false, `ranks disagree at or before collective 41 of world:
  rank 1 called test.Plain()
  rank 3 did not take part, and called Rooted(root 0) as collective 43`},
		{3, 0, false, `ranks disagree at or before collective 41 of world:
  rank 1 called test.Plain()
  rank 3 made another call, and many since`},
	} {
		d := disagreement{Group: "world", Rank: 1, Other: c.other, Mine: mine, Theirs: frame.Signature{Seq: c.seq, Call: theirs}, First: c.first}
		expectMismatch(t, d.explain(), c.want)
	}
}

func TestMessageOfAnotherLengthIsAMismatch(t *testing.T) {
	for elements, want := range map[*datatype.Info]string{
		float64s: `ranks disagree at collective 1 of world:
  rank 0 called test.Plain(float64), sending 3 × float64
  rank 1 called test.Plain(float64), expecting 2 × float64 from rank 0`,
		nil: `ranks disagree at collective 1 of world:
  rank 0 called test.Plain(), sending 24 bytes
  rank 1 called test.Plain(), expecting 16 bytes from rank 0`,
	} {
		sender, receiver := newPair(t)
		call := &Call{Kind: plainKind, Type: elements, Count: NoCount}
		if err := sender.Run(t.Context(), call, func(x *Context) error { return x.Everyone().Send(t.Context(), make([]byte, 24), 1) }); err != nil {
			t.Fatal(err)
		}
		expectMismatch(t, receiver.Run(t.Context(), call, func(x *Context) error { return x.Everyone().Recv(t.Context(), make([]byte, 16), 0) }), want)
	}
}
