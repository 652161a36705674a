package checkpoint_test

import (
	"container/list"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"net"
	"net/netip"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/checkpoint"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

// reload saves a value, and loads it as a Loaded.
func reload[Loaded, Saved any](t *testing.T, v Saved) (loaded Loaded, err error) {
	dir := t.TempDir()
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		if err = checkpoint.Save(ctx, c, dir, checkpoint.Value("v", &v)); err == nil {
			err = checkpoint.Load(ctx, c, dir, checkpoint.Value("v", &loaded))
		}
		return nil
	})
	return loaded, err
}

func wantLoaded[Loaded, Saved any](t *testing.T, v Saved, want Loaded) {
	t.Helper()
	if got, err := reload[Loaded](t, v); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%#v loaded as %#v, %v", v, got, err)
	}
}

func wantKept[T any](t *testing.T, v T) {
	t.Helper()
	wantLoaded(t, v, v)
}

// wantPrinted is wantKept for values that are equal if they print alike.
func wantPrinted[T any](t *testing.T, format string, v T) {
	t.Helper()
	if got, err := reload[T](t, v); err != nil || fmt.Sprintf(format, got) != fmt.Sprintf(format, v) {
		t.Errorf(format+" loaded as "+format+", %v", v, got, err)
	}
}

func wantRefused[T any](t *testing.T, v T, texts ...string) {
	t.Helper()
	_, err := reload[T](t, v)
	wantError(t, err, comm.ErrInvalid, append(texts, "checkpoint.Save")...)
}

func wantNoFit[Loaded, Saved any](t *testing.T, v Saved, text string) {
	t.Helper()
	_, err := reload[Loaded](t, v)
	wantError(t, err, comm.ErrMismatch, "checkpoint.Load", text)
}

func third(precision uint) *big.Float {
	return new(big.Float).SetPrec(precision).SetMode(big.ToZero).Quo(big.NewFloat(1), big.NewFloat(3))
}

func TestARandomStateGoesOnWhereItWas(t *testing.T) {
	source, dir := rand.NewPCG(1, 2), t.TempDir()
	r := rand.New(source)
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		r.Uint64()
		check(checkpoint.Save(ctx, c, dir, checkpoint.Value("source", source)))
		want := r.Uint64()
		check(checkpoint.Load(ctx, c, dir, checkpoint.Value("source", source)))
		if got := r.Uint64(); got != want {
			t.Errorf("got %d; want %d", got, want)
		}
		return nil
	})
	type job struct {
		rand.PCG
		Others map[string]*rand.PCG
	}
	wantKept(t, job{*source, map[string]*rand.PCG{"a": source, "none": nil}})

	for _, draws := range []int{0, 1, 32, 125, 300} {
		saved := rand.NewChaCha8([32]byte{1})
		must(saved.Read(make([]byte, 3*draws)))
		for range draws {
			saved.Uint64()
		}
		if loaded, err := reload[*rand.ChaCha8](t, saved); err != nil || loaded.Uint64() != saved.Uint64() {
			t.Errorf("after %d draws: %v", draws, err)
		}
	}
}

func TestNumbersThatJSONLacksAreKept(t *testing.T) {
	wantKept(t, math.Inf(1))
	wantKept(t, complex(0.1, math.Inf(-1)))
	wantKept(t, map[string]any{"best": math.Inf(1), "text": "+Inf", "z": complex64(1i)})
	for _, bits := range []uint64{math.Float64bits(math.NaN()), 0xfff8 << 48, 0x7ff0<<48 | 1, 1 << 63} {
		type best struct {
			Loss float64 `json:",omitempty"`
		}
		if got, err := reload[best](t, best{math.Float64frombits(bits)}); err != nil || math.Float64bits(got.Loss) != bits {
			t.Errorf("%x loaded as %x, %v", bits, math.Float64bits(got.Loss), err)
		}
	}
	if got, err := reload[*big.Float](t, third(200)); err != nil || got.Cmp(third(200)) != 0 || got.Prec() != 200 || got.Mode() != big.ToZero {
		t.Errorf("a third loaded as %v, %v", got, err)
	}
}

func TestAnInterfaceKeepsWhatItHolds(t *testing.T) {
	wantKept[any](t, int64(1<<53+1))
	wantKept[any](t, int64(4611686018427388000)) // the digits of float64(1 << 62)
	wantKept[any](t, []byte("abc"))
	wantKept[any](t, []any{nil, true, "a", []any(nil), []int{1}, map[string][]float32{"a": {0.1}}, time.Unix(1, 0).UTC()})
	wantLoaded[any, any](t, 5, 5.0)
	wantLoaded[any, any](t, float32(0.1), float64(float32(0.1)))
	wantRefused[any](t, counter{1}, "holds a checkpoint_test.counter")
	wantRefused[rand.Source](t, rand.NewPCG(1, 2), "holds a *rand.PCG")
	wantRefused[any](t, map[string]any{"$int": 1.0}, "would be lost")
}

type (
	counter struct{ Step int }
	Other   struct{ Step int }
	stamped struct {
		time.Time
		Step int
	}
	moment struct{ time.Time }
	// A labelled has methods of its own, which keep both fields.
	labelled stamped
	// A rounded has methods that do not.
	rounded float64
	// A queue has cycles, and a field that it has no need to keep.
	queue struct {
		list  *list.List
		asked int `json:"-"`
	}
	appended struct{ Text string }
	// A cells has keys that JSON cannot spell.
	cells map[[2]int]bool
)

func (l labelled) MarshalJSON() ([]byte, error) { return json.Marshal([]any{l.Time, l.Step}) }
func (l *labelled) UnmarshalJSON(b []byte) error {
	return json.Unmarshal(b, &[]any{&l.Time, &l.Step})
}

func (r rounded) MarshalJSON() ([]byte, error) { return fmt.Appendf(nil, "%.2f", r), nil }

func (q queue) MarshalText() ([]byte, error) { return []byte(q.list.Front().Value.(string)), nil }
func (q *queue) UnmarshalText(text []byte) error {
	q.list = list.New()
	q.list.PushBack(string(text))
	return nil
}

func (c cells) MarshalJSON() ([]byte, error) { return json.Marshal(slices.Collect(maps.Keys(c))) }
func (c *cells) UnmarshalJSON(b []byte) error {
	var keys [][2]int
	err := json.Unmarshal(b, &keys)
	*c = cells{}
	for _, key := range keys {
		(*c)[key] = true
	}
	return err
}

func (a appended) AppendText(b []byte) ([]byte, error) { return append(b, a.Text...), nil }
func (a *appended) UnmarshalText(b []byte) error       { a.Text = string(b); return nil }

func TestWhatWouldNotComeBackIsRefused(t *testing.T) {
	type twins struct {
		counter
		*Other
	}
	wantRefused(t, twins{counter: counter{5000}}, ".counter.Step", "5000 would be lost")
	type shadowing struct {
		counter
		Step int
	}
	wantRefused(t, shadowing{counter{1}, 2}, ".counter.Step", "would be lost")
	type renamed struct {
		Step  int
		Other int `json:"Step,omitempty"`
	}
	wantRefused(t, renamed{1, 2}, ".Step", "would be lost")
	type dated struct {
		moment // unexported, yet its methods are promoted
		Step   int
	}
	wantRefused(t, stamped{Step: 1}, ".Step", "would be lost")
	wantRefused(t, map[int]dated{7: {Step: 1}}, `["7"].Step`, "would be lost")
	wantRefused(t, cells{{1, 2}: false}, "false would be lost")
	wantRefused(t, []rounded{0.5, 0.125}, "[1]", "0.125 would be lost")
	wantRefused(t, struct{ *time.Time }{new(time.Now())}, "panicked")
	wantRefused(t, *rand.New(rand.NewPCG(1, 2)), "field src", "unexported")
	wantRefused(t, map[counter]int{{1}: 1}, "cannot be stored")
	wantRefused(t, struct {
		rand.PCG
		draws int
	}{draws: 1}, ".draws", "would be lost")

	type ring struct{ Next *ring }
	var r ring
	r.Next = &r
	wantRefused(t, r, "cycle")
}

func TestTagsAndMethodsApply(t *testing.T) {
	type tagged struct {
		counter `json:"inner"`
		*Other
		Step   int     `json:"step,string"`
		Name   *string `json:",string"`
		Empty  []int   `json:",omitempty"`
		When   moment
		Label  labelled
		Hosts  map[netip.Addr]url.URL
		Ignore func() `json:"-"`
	}
	wantKept(t, tagged{counter{1}, &Other{2}, 3, new(`"`), []int{}, moment{}, labelled{Step: 4},
		map[netip.Addr]url.URL{netip.IPv6Loopback(): {Path: "a"}}, nil})
	wantKept(t, struct {
		appended
		Step int
	}{appended{"a"}, 5000})
	wantKept(t, cells{{1, 2}: true})
	wantPrinted(t, "%v", []*big.Rat{big.NewRat(1, 3), big.NewRat(4, 2), new(big.Rat)})
	wantPrinted(t, "%v", []*big.Int{new(big.Int), new(big.Int).Lsh(big.NewInt(-1), 100)})
	wantPrinted(t, "%v", net.IP{127, 0, 0, 1})
	wantPrinted(t, "%v", regexp.MustCompile("a+b"))
	wantLoaded(t, json.RawMessage(`{"b": 1, "a": 2}`), json.RawMessage(`{"b":1,"a":2}`))

	now := time.Now()
	if got, err := reload[map[time.Time]time.Time](t, map[time.Time]time.Time{now: now}); err != nil || len(got) != 1 {
		t.Errorf("got %v, %v", got, err)
	}
	q := queue{asked: 1}
	check(q.UnmarshalText([]byte("a")))
	if got, err := reload[queue](t, q); err != nil || got.list.Front().Value != "a" || got.asked != 0 {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestLoadDropsNothing(t *testing.T) {
	wantNoFit[[2]int](t, [4]int{1, 2, 3, 4}, "more than 2 elements")
	wantNoFit[map[string][1]int](t, map[string][]int{"a": {1, 2}}, `["a"]`)
	wantNoFit[float32](t, math.Pi, "float32 cannot hold 3.14159")
	wantNoFit[float32](t, 1e-60, "float32 cannot hold")
	wantNoFit[float64](t, 1<<53+1, "float64 cannot hold 9007199254740993")
	wantNoFit[int8](t, 300, "int8")
	wantNoFit[map[int]int](t, map[string]int{"1": 1, "01": 2}, "would replace another")
	wantNoFit[counter](t, map[string]int{"Step": 1, "step": 2}, `unknown field "step"`)

	wantLoaded(t, [2]int{1, 2}, [3]int{1, 2})
	wantLoaded(t, counter{1}, struct{ STEP, Added float64 }{STEP: 1})
	wantLoaded[any](t, []uint64{1<<53 + 1, 1<<64 - 1}, []any{int64(1<<53 + 1), uint64(1<<64 - 1)})
}
