package checkpoint_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/checkpoint"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/grid"
	"github.com/shmcomm/shmcomm/internal/array/store"
	"github.com/shmcomm/shmcomm/internal/testing/filetest"
)

// must is for calls that a test does not expect to fail. Package commtest reports the panic.
func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// wantError requires an error that is not taken for absence, of a kind unless that is nil, and with each of the texts.
func wantError(t *testing.T, err, kind error, texts ...string) {
	t.Helper()
	if err == nil || errors.Is(err, fs.ErrNotExist) || kind != nil && !errors.Is(err, kind) ||
		slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(err.Error(), text) }) {
		t.Errorf("got %v; want %v with %q", err, kind, texts)
	}
}

type bfloat16 uint16

func (b bfloat16) Float32() float32 { return math.Float32frombits(uint32(b) << 16) }

type progress struct {
	Step int
	Seed uint64
	When time.Time
	Loss map[string]float64 `json:",omitempty"`
}

// A state has an item of each kind. All that it holds follows from its step.
type state struct {
	start, size []int
	flow        *grid.Field[[2]float64]
	weights     []bfloat16
	progress    progress
}

func newState(ctx context.Context, c *comm.Comm, side, step int) *state {
	g := must(grid.New(ctx, c, grid.Config{Shape: []int{side, side + 1}}))
	s := &state{flow: must(grid.NewField[[2]float64](g, c.Size()%3)), weights: make([]bfloat16, side)}
	s.start, s.size = g.Block(c.Rank())
	s.set(step)
	return s
}

func (s *state) set(step int) {
	for y := s.start[0]; y < s.start[0]+s.size[0]; y++ {
		for x := s.start[1]; x < s.start[1]+s.size[1]; x++ {
			s.flow.Data[s.flow.Index(y, x)] = [2]float64{float64(y + 1000*step), float64(x) / 4}
		}
	}
	for i := range s.weights {
		s.weights[i] = bfloat16(0x3f80 + i + step)
	}
	s.progress = progress{step, math.MaxUint64 - uint64(step), time.Unix(int64(step), 0).UTC(), map[string]float64{fmt.Sprint(step): 0.1}}
}

func (s *state) items() []checkpoint.Item {
	return []checkpoint.Item{checkpoint.Field("flow", s.flow), checkpoint.Slice("layer/0.Wé", s.weights), checkpoint.Value("progress", &s.progress)}
}

// is says why s is not wholly the state of a step.
func (s *state) is(step int) error {
	flow, weights, progress := slices.Clone(s.flow.Data), slices.Clone(s.weights), s.progress
	if s.set(step); !slices.Equal(flow, s.flow.Data) || !slices.Equal(weights, s.weights) || !reflect.DeepEqual(progress, s.progress) {
		return fmt.Errorf("the state is not that of step %d; its progress is %+v", step, progress)
	}
	return nil
}

func saved(t *testing.T, hosts string, side, step int) (dir string) {
	dir = filepath.Join(t.TempDir(), "new", "folder")
	commtest.RunHosts(t, hosts, func(ctx context.Context, c *comm.Comm) error {
		return checkpoint.Save(ctx, c, dir, newState(ctx, c, side, step).items()...)
	})
	return dir
}

func load(t *testing.T, hosts, dir string, side, step int) {
	t.Helper()
	commtest.RunHosts(t, hosts, func(ctx context.Context, c *comm.Comm) error {
		s := newState(ctx, c, side, -1)
		items := s.items()
		if c.Rank()%2 == 1 {
			slices.Reverse(items)
		}
		return cmp.Or(checkpoint.Load(ctx, c, dir, items...), s.is(step))
	})
}

func files(dir, pattern string) []string { return must(filepath.Glob(filepath.Join(dir, pattern))) }

func TestItLoadsOnAnyRanksAndItsChecksumsAreTheFiles(t *testing.T) {
	defer func(low, high int) { store.MinChunk, store.MaxChunk = low, high }(store.MinChunk, store.MaxChunk)
	store.MinChunk, store.MaxChunk = 1, 500
	layouts := []string{"A", "AAAAA", "ABAC", "AAAAAAABBBBBB"}
	for i, hosts := range layouts {
		dir := saved(t, hosts, 11, i)
		manifest := string(must(os.ReadFile(filepath.Join(dir, "manifest.json"))))
		for _, path := range files(dir, "*.npy") {
			data := must(os.ReadFile(path))
			if want := fmt.Sprintf(`%q,"bytes":%d,"crc32":"%08x"`, filepath.Base(path), len(data), crc32.ChecksumIEEE(data)); !strings.Contains(manifest, want) {
				t.Errorf("saved on %s, the manifest lacks %s:\n%s", hosts, want, manifest)
			}
		}
		for _, hosts := range layouts {
			load(t, hosts, dir, 11, i)
		}
	}
}

func TestNoCheckpointIsErrNotExist(t *testing.T) {
	dir := t.TempDir()
	commtest.RunHosts(t, "AAB", func(ctx context.Context, c *comm.Comm) error {
		for _, dir := range []string{dir, filepath.Join(dir, "none")} {
			if err := checkpoint.Load(ctx, c, dir, checkpoint.Value("x", new(int))); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("rank %d: %v", c.Rank(), err)
			}
		}
		return nil
	})
}

func TestAnyFlippedBitIsFoundAndLoadsNothing(t *testing.T) {
	dir := saved(t, "A", 2, 1)
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		s := newState(ctx, c, 2, 5)
		for _, path := range files(dir, "*") {
			good, f := must(os.ReadFile(path)), must(os.OpenFile(path, os.O_WRONLY, 0))
			defer f.Close()
			for bit := range 8 * len(good) {
				must(f.WriteAt([]byte{good[bit/8] ^ 1<<(bit%8)}, int64(bit/8)))
				wantError(t, checkpoint.Load(ctx, c, dir, s.items()...), nil, path)
				must(f.WriteAt(good[bit/8:][:1], int64(bit/8)))
			}
		}
		return cmp.Or(s.is(5), checkpoint.Load(ctx, c, dir, s.items()...), s.is(1))
	})
}

func TestDamageIsTheSameErrorOnEveryRank(t *testing.T) {
	edit := func(change func([]byte) []byte) func(string) error {
		return func(path string) error { return os.WriteFile(path, change(must(os.ReadFile(path))), 0o666) }
	}
	replace := func(old, new string) func(string) error {
		return edit(func(b []byte) []byte { return bytes.Replace(b, []byte(old), []byte(new), 1) })
	}
	for _, d := range []struct {
		file    string
		damage  func(string) error
		text    string
		refused bool // by Save too
	}{
		{"layer*", edit(func(b []byte) []byte { b[len(b)-1] ^= 4; return b }), "has the checksum", false},
		{"layer*", edit(func(b []byte) []byte { return b[:len(b)-1] }), "too short", false},
		{"layer*", edit(func(b []byte) []byte { return append(b, 0) }), "was written with", false},
		{"layer*", os.Remove, `item "layer/0.Wé"`, false},
		{"manifest.json", replace(`"Step":1`, `"Step":2`), "is damaged", false},
		{"manifest.json", edit(func(b []byte) []byte { return b[:50] }), "is damaged", false},
		{"manifest.json", replace(`"version": 2`, `"version": 3`), "format version 3", true},
		{"manifest.json", edit(func([]byte) []byte { return []byte(`{"name": "a web page"}`) }), "not the manifest of a checkpoint", true},
	} {
		dir := saved(t, "AA", 6, 1)
		check(d.damage(files(dir, d.file)[0]))
		before, texts := files(dir, "*"), make([]string, 3)
		commtest.RunHosts(t, "AAB", func(ctx context.Context, c *comm.Comm) error {
			s := newState(ctx, c, 6, 5)
			err := checkpoint.Load(ctx, c, dir, s.items()...)
			wantError(t, err, nil, "checkpoint.Load", dir, d.text)
			texts[c.Rank()] = fmt.Sprint(err)
			check(s.is(5))
			if err = checkpoint.Save(ctx, c, dir, s.items()...); !d.refused {
				return err
			}
			wantError(t, err, nil, "checkpoint.Save", d.text)
			return nil
		})
		if len(slices.Compact(texts)) != 1 {
			t.Errorf("the ranks said %q", texts)
		}
		if after := files(dir, "*"); len(after) != 3 || d.refused && !slices.Equal(before, after) {
			t.Errorf("after %q the folder has %v", d.text, after)
		}
		if !d.refused {
			load(t, "A", dir, 6, 5)
		}
	}
}

func TestItemsThatDoNotFitLoadNothing(t *testing.T) {
	dir := saved(t, "A", 4, 1)
	for text, item := range map[string]checkpoint.Item{
		`no item "Progress"`:                checkpoint.Value("Progress", new(progress)),
		`unknown field "Seed"`:              checkpoint.Value("progress", new(struct{ Step int })),
		"is a value, not 1 × int64":         checkpoint.Slice("progress", []int64{0}),
		"is 4 × bfloat16, not a value":      checkpoint.Value("layer/0.Wé", new(int)),
		"is 4 × bfloat16, not 4 × uint16":   checkpoint.Slice("layer/0.Wé", make([]uint16, 4)),
		"is 4 × bfloat16, not 3 × bfloat16": checkpoint.Slice("layer/0.Wé", make([]bfloat16, 3)),
	} {
		commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
			s := newState(ctx, c, 4, 5)
			wantError(t, checkpoint.Load(ctx, c, dir, s.items()[0], item), comm.ErrMismatch, text)
			return s.is(5)
		})
	}
}

func TestMistakesOnOneRankKeepTheLastCheckpoint(t *testing.T) {
	dir := saved(t, "A", 4, 1)
	type hidden struct{ Shown, lost int }
	commtest.RunHosts(t, "AB", func(ctx context.Context, c *comm.Comm) error {
		good := []checkpoint.Item{checkpoint.Value("a", new(int)), checkpoint.Slice("b", []int{1})}
		alone := newState(ctx, must(c.Split(ctx, c.Rank(), 0)), 4, 0)
		for _, m := range []struct {
			item checkpoint.Item // in place of the second
			kind error
			text string
		}{
			{checkpoint.Item{}, comm.ErrInvalid, "not from Field"},
			{checkpoint.Value("", new(int)), comm.ErrInvalid, "name"},
			{checkpoint.Value("\xff", new(int)), comm.ErrInvalid, "UTF-8"},
			{checkpoint.Value("a", new(int)), comm.ErrInvalid, `two items are named "a"`},
			{checkpoint.Value[int]("b", nil), comm.ErrInvalid, "nil"},
			{checkpoint.Field[int]("b", nil), comm.ErrInvalid, "nil"},
			{checkpoint.Field("b", alone.flow), comm.ErrInvalid, "not over the ranks"},
			{checkpoint.Slice("b", []string{""}), comm.ErrInvalid, "cannot hold string"},
			{checkpoint.Value("b", new(func() {})), comm.ErrInvalid, "func()"},
			{checkpoint.Value("b", &[]hidden{{lost: 1}}), comm.ErrInvalid, "field lost"},
			{checkpoint.Value("b", &map[string]int{"\xff": 1}), comm.ErrInvalid, "not UTF-8"},
			{checkpoint.Value("b", new(errors.ErrUnsupported)), comm.ErrInvalid, "cannot be stored"},
			{checkpoint.Slice("c", []int{1}), comm.ErrMismatch, `rank 1 gave item "c"`},
			{checkpoint.Slice("b", []int{2}), comm.ErrMismatch, "checksum"},
		} {
			wantError(t, checkpoint.Save(ctx, c, dir, good[0], []checkpoint.Item{good[1], m.item}[c.Rank()]), m.kind, "rank 1", m.text)
		}
		wantError(t, checkpoint.Save(ctx, c, dir, checkpoint.Value("rank", new(c.Rank()))), comm.ErrMismatch, `"rank"`)
		wantError(t, checkpoint.Save(ctx, c, dir, good[:1+c.Rank()]...), comm.ErrMismatch, "rank 0 gave nothing more")
		wantError(t, checkpoint.Save(ctx, c, dir+strings.Repeat("x", c.Rank()), good...), comm.ErrMismatch, "the folder")
		wantError(t, checkpoint.Save(ctx, c, "", good...), comm.ErrInvalid, "empty")
		wantError(t, checkpoint.Save(ctx, nil, dir, good...), comm.ErrInvalid, "nil")
		return nil
	})
	load(t, "A", dir, 4, 1)
}

func TestAnyTextIsAName(t *testing.T) {
	names := []string{"a", "A", ".", "..", "../up", "/root", `a\b`, "a/b", "a_b", "con", "manifest", "manifest.json", "\u00e9", "e\u0301", "温度", "\x00\n\"<", strings.Repeat("é", 512)}
	outer := t.TempDir()
	dir := filepath.Join(outer, "folder")
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		var none *int
		items := []checkpoint.Item{checkpoint.Slice("empty", []bool{}), checkpoint.Value("null", &none)}
		numbers := make([]int, len(names))
		for i, name := range names {
			numbers[i] = i + 1
			items = append(items, checkpoint.Slice(name, numbers[i:][:1]))
		}
		check(checkpoint.Save(ctx, c, dir, items...))
		want := slices.Clone(numbers)
		clear(numbers)
		none = new(int)
		if err := checkpoint.Load(ctx, c, dir, items...); err != nil || !slices.Equal(numbers, want) || none != nil {
			return fmt.Errorf("got %v, %v, %v", numbers, none, err)
		}
		return nil
	})
	if len(files(outer, "*")) != 1 || len(files(dir, "*")) != len(names)+2 {
		t.Errorf("the files are %v and %v", files(outer, "*"), files(dir, "*"))
	}
}

func TestOnlyItsOwnFilesAreRemoved(t *testing.T) {
	dir := saved(t, "A", 4, 1)
	old := files(dir, "flow*")[0]
	theirs := []string{old + ".bak", strings.Replace(old, "flow-", "copy-", 1), filepath.Join(dir, "flow.npy"), filepath.Join(dir, "flow-0123456789abcdef01234567.npy")}
	for _, path := range theirs {
		check(os.WriteFile(path, nil, 0o666))
	}
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		return checkpoint.Save(ctx, c, dir, checkpoint.Value("only", new(int)))
	})
	if want := slices.Sorted(slices.Values(append(theirs, filepath.Join(dir, "manifest.json")))); !slices.Equal(files(dir, "*"), want) {
		t.Errorf("the folder has %v; want %v", files(dir, "*"), want)
	}
}

func TestAFailureInMidLoadSaysThatTheItemsAreSpoiled(t *testing.T) {
	dir := saved(t, "A", 4, 1)
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		s := newState(ctx, c, 4, 5)
		begun := func() bool { return s.flow.Data[s.flow.Index(0, 0)][0] == 1000 }
		wantError(t, checkpoint.Load(filetest.Until(ctx, begun), c, dir, s.items()...), context.Canceled, "the items are spoiled")
		return nil
	})
}

// Linux's NFS client fills out with zeros a page that it takes to be past the end of the
// file, and writes all of it, over what another host has put there.
func TestNoRankWritesPastTheEndOfAFile(t *testing.T) {
	dir := t.TempDir()
	commtest.RunHosts(t, "AB", func(ctx context.Context, c *comm.Comm) error {
		var least int64 = math.MaxInt64
		look := func() bool { // a rank asks before each write
			for _, path := range files(dir, "*.npy") {
				if size := must(os.Stat(path)).Size(); size > 0 {
					least = min(least, size)
				}
			}
			return false
		}
		check(checkpoint.Save(filetest.Until(ctx, look), c, dir, checkpoint.Slice("s", make([]byte, 1<<18))))
		if least != 128+1<<18 {
			return fmt.Errorf("rank %d found the file at %d bytes", c.Rank(), least)
		}
		return nil
	})
}

// Package json reads 10,000 levels, of which the manifest takes 3.
func TestAValueTooDeepForTheManifestKeepsTheLastCheckpoint(t *testing.T) {
	dir := saved(t, "A", 4, 1)
	type node struct{ Next *node }
	var list *node
	for range 9999 {
		list = &node{list}
	}
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		wantError(t, checkpoint.Save(ctx, c, dir, checkpoint.Value("list", &list)), comm.ErrInvalid, "too deep")
		return nil
	})
	load(t, "A", dir, 4, 1)
}

func TestALinkToNowhereIsNotTakenForNoCheckpoint(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink("moved.json", filepath.Join(dir, "manifest.json")); err != nil {
		t.Skip(err)
	}
	data := filepath.Join(dir, filepath.Base(files(saved(t, "A", 4, 1), "flow*")[0]))
	check(os.WriteFile(data, nil, 0o666))
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		wantError(t, checkpoint.Load(ctx, c, dir), nil, "manifest.json")
		wantError(t, checkpoint.Save(ctx, c, dir), nil, "manifest.json")
		return nil
	})
	must(os.Stat(data))
}
