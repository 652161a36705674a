package codec

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"net"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
	_ "time/tzdata" // so that the zone test needs no files

	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// trip encodes and decodes v, then spoils the encoding to show that nothing kept it.
func trip[T any](t *testing.T, v T) T {
	t.Helper()
	data, err := Encode(v)
	if err != nil {
		t.Fatal(err)
	}
	got, err := Decode[T](data)
	if err != nil {
		t.Fatal(err)
	}
	clear(data)
	return got
}

func survives[T any](t *testing.T, v T) {
	t.Helper()
	if got := trip(t, v); !reflect.DeepEqual(got, v) {
		t.Errorf("%T came back as %.200s, want %.200s", v, fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", v))
	}
}

func refused[T any](t *testing.T, v T, words string) {
	t.Helper()
	if _, err := Encode(v); err == nil || !strings.Contains(err.Error(), words) || len(err.Error()) > 500 {
		t.Errorf("%T: got %.600v, want a short error with %q", v, err, words)
	}
}

type node struct {
	Value int
	Next  *node
}

type point struct{ x, y float32 }

type named struct{ Name, Note string }

func TestNilEmptyAndZeroStayDistinct(t *testing.T) {
	survives(t, [][]int{nil, {}, {0}})
	survives(t, [][]string{nil, {}, {""}})
	survives(t, []map[string]int{nil, {}, {"": 0}})
	survives(t, []**int{nil, new(*int), new(new(0))})
	survives(t, []*[]byte{nil, new([]byte), new([]byte{})})
	survives(t, []any{nil, []any(nil), []any{}, map[string]any(nil), 0, ""})
	survives(t, struct{ Err error }{})
	survives(t, make([]struct{}, 1000))
	survives(t, map[struct{}]struct{}{{}: {}})
	survives(t, make([][0]string, 3))
}

func TestAwkwardContentsSurvive(t *testing.T) {
	survives(t, "\xff\x00\xc0 not UTF-8")
	survives(t, map[complex128]string{1 + 2i: "z"})
	survives(t, map[point][2]string{{1, 2}: {"a", "b"}})
	survives(t, map[[2]named]float64{{{"a", "b"}}: 1.5})
	survives(t, map[any]any{1: int8(1), 1.0: uint(1), "1": []map[int]float32{{1: 1}}, true: time.Second})
	for _, f := range []float64{math.Float64frombits(0x7ff0_0000_0000_0123), math.Copysign(0, -1)} {
		for key, value := range trip(t, map[float64]any{f: f}) {
			if want := math.Float64bits(f); math.Float64bits(key) != want || math.Float64bits(value.(float64)) != want {
				t.Errorf("%v came back as %v and %v", f, key, value)
			}
		}
	}
}

func TestEveryFieldTravels(t *testing.T) {
	type tagged struct {
		named
		*node
		Name  string `json:"-" cbor:"-" msgpack:"-"` // shadows named.Name
		Empty []int  `json:",omitempty" msgpack:",omitempty"`
		Where point
		_     int
	}
	survives(t, tagged{named: named{"inner", "note"}, node: &node{Value: 1}, Name: "outer", Empty: []int{}, Where: point{1, 2}})
}

func TestFieldsTravelByPosition(t *testing.T) {
	type swapped struct{ Note, Name string }
	data, _ := Encode(named{"first", "second"})
	if got, err := Decode[swapped](data); err != nil || got != (swapped{"first", "second"}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func list(n int) (head *node) {
	for i := range n {
		head = &node{i, head}
	}
	return head
}

func TestLargeValuesAreWhole(t *testing.T) {
	jobtest.SkipUnlessThorough(t)
	survives(t, make([]string, 1_100_000))
	survives(t, strings.Repeat("x", 3<<20))
	words := map[int]string{}
	for i := range 140_000 {
		words[i] = "w"
	}
	survives(t, words)
	survives(t, list(100_000))
}

func TestDepthLimitIsAnError(t *testing.T) {
	jobtest.SkipUnlessThorough(t) // it grows a stack of hundreds of MiB
	refused(t, list(maxDepth/2+1), "deeper than the limit")
}

func TestLimitsAreErrors(t *testing.T) {
	refused(t, make([]struct{}, math.MaxInt), "larger than the limit")
	for _, v := range []any{strings.Repeat("x", 100), make([]int, 13), make([]*int, 100), list(20), map[int][99]byte{1: {}}} {
		p, _ := planFor(reflect.TypeOf(v))
		held := reflect.New(p.typ).Elem()
		held.Set(reflect.ValueOf(v))
		if failure := newEncoder(100).value(p, held, 0); failure == nil || failure.cause != errTooBig {
			t.Errorf("%T within 100 bytes: %v", v, failure)
		}
	}
}

func TestCyclesAreErrorsButSharingIsNot(t *testing.T) {
	for _, length := range []int{1, 2, 7, 1000} {
		head := list(length + 5)
		nodes := []*node{}
		for n := head; n != nil; n = n.Next {
			nodes = append(nodes, n)
		}
		nodes[len(nodes)-1].Next = nodes[5]
		refused(t, head, ".Next: the value contains a cycle")
	}
	m := map[string]any{"other": []int{1}}
	m["self"] = m
	refused(t, m, `["self"]: the value contains a cycle`)
	s := make([]any, 1)
	s[0] = s
	refused(t, s, "cycle")

	shared := list(3)
	survives(t, []*node{shared, shared, shared.Next})
	prefix := make([]any, 2)
	prefix[1] = prefix[:1]
	survives(t, prefix)
}

func TestErrorsNameThePath(t *testing.T) {
	type secretive struct {
		Name  string
		count int
	}
	refused(t, map[string][]secretive{"": {{count: 1}}}, "at [][].count: the field is unexported")
	refused(t, struct{ Hooks []func() }{}, "at .Hooks[]: a func")
	refused(t, map[chan int]int{}, "at [key]: a chan")
	refused(t, map[string]any{"k": []any{1, point{}}}, `at ["k"][1]: codec.point is inside an interface`)
	refused[any](t, net.IP{}, "comm.Register[net.IP]()")

	type broken struct {
		Self *broken
		Done chan int
	}
	if Check(reflect.TypeFor[broken]()) == nil || Check(reflect.TypeFor[*broken]()) == nil {
		t.Error("a recursive type with a channel passed the check")
	}
}

// stamped has time.Time's marshalers only by promotion.
type stamped struct {
	time.Time
	Label string
}

// sealed has marshalers of its own, which hide the promoted ones.
type sealed struct {
	time.Time
	secret []byte
}

var errEmptySecret = errors.New("empty secret")

func (s sealed) MarshalText() ([]byte, error) {
	if len(s.secret) == 0 {
		return nil, errEmptySecret
	}
	return s.secret, nil
}

func (s *sealed) UnmarshalText(data []byte) error {
	s.secret = data
	return nil
}

func TestMarshalersAreHonoured(t *testing.T) {
	huge := new(big.Int).Lsh(big.NewInt(-3), 200)
	survives(t, huge)
	survives(t, map[string]big.Int{"n": *huge})
	survives(t, big.NewRat(1, 3))
	survives(t, []netip.Addr{{}, netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("fe80::1%eth0")})
	survives(t, []net.IP{{192, 0, 2, 1}})
	survives(t, sealed{secret: []byte("kept")})
	survives(t, stamped{time.Unix(1, 2).UTC(), "sibling"})
	survives(t, struct {
		*big.Int
		Unit string
	}{nil, "sibling"})

	third := new(big.Float).SetPrec(500).SetRat(big.NewRat(1, 3))
	if got := trip(t, third); got.Cmp(third) != 0 || got.Prec() != 500 {
		t.Errorf("a 500-bit third came back as %v", got)
	}
	if _, err := Encode([]sealed{{}}); !errors.Is(err, errEmptySecret) {
		t.Errorf("got %v, want the marshaler's error", err)
	}
	for v, want := range map[any]bool{time.Time{}: true, netip.Addr{}: true, huge: false, stamped{}: false, point{}: false} {
		if got := marshalerOf(reflect.TypeOf(v)) != nil; got != want {
			t.Errorf("%T has a marshaler: %v", v, got)
		}
	}
}

func TestTimesKeepTheirZone(t *testing.T) {
	survives(t, time.Time{})
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	for _, location := range []*time.Location{time.UTC, time.Local, berlin, time.FixedZone("CET", 3600), time.FixedZone("", -61)} {
		sent := time.Date(12024, 1, 2, 3, 4, 5, 123456789, location)
		got := trip(t, sent)
		if got.String() != sent.String() || got.AddDate(0, 6, 0).String() != sent.AddDate(0, 6, 0).String() {
			t.Errorf("%v came back as %v in %q", sent, got, got.Location())
		}
	}
}

func TestKeysThatMergeAreAnError(t *testing.T) {
	data, _ := Encode(map[time.Time]int{time.Unix(0, 0).In(time.FixedZone("", 0)): 1, time.Unix(0, 0).UTC(): 2})
	if _, err := Decode[map[time.Time]int](data); err != nil {
		t.Error(err)
	}
	now := time.Now() // differs from its rounding only by a monotonic reading
	data, _ = Encode(map[time.Time]int{now: 1, now.Round(0): 2})
	if _, err := Decode[map[time.Time]int](data); !errors.Is(err, errKeysMerged) {
		t.Errorf("got %v", err)
	}
}

func TestCanonicalIgnoresMapOrderAndPadding(t *testing.T) {
	type padded struct {
		small int8
		large int64
		last  bool
	}
	canonical := func(padding byte) string {
		values := make([][2]padded, 2)
		memory := elementsOf(&plan{typ: reflect.TypeOf(values)}, reflect.ValueOf(values))
		memory[1], memory[len(memory)-1] = padding, padding
		values[0][0].small, values[1][0].large, values[1][1].last = 1, 2, true
		m := map[int][][2]padded{}
		for i := range 50 {
			m[i] = values
		}
		data, err := Canonical(m)
		if got, _ := Decode[map[int][][2]padded](data); err != nil || !reflect.DeepEqual(got, m) {
			t.Fatalf("got %v, %v", got, err)
		}
		return string(data)
	}
	if canonical(0) != canonical(0xff) {
		t.Error("equal values gave different bytes")
	}
}

func benchmarkTrip[T any](b *testing.B, name string, v T) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			data, _ := Encode(v)
			if _, err := Decode[T](data); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkTrip(b *testing.B) {
	type record struct {
		ID    int
		Name  string
		Score float64
		Tags  []string
	}
	words := map[string]int{}
	for i := range 1000 {
		words[fmt.Sprint("word", i)] = i
	}
	benchmarkTrip(b, "struct", record{7, "gradient", 0.5, []string{"a", "b"}})
	benchmarkTrip(b, "string", "the quick brown fox jumps over it")
	benchmarkTrip(b, "map", words)
}
