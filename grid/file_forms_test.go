package grid_test

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/grid"
	"github.com/shmcomm/shmcomm/internal/array/store"
	"github.com/shmcomm/shmcomm/internal/sys"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// A form is how a file is written, here without the package's code.
type form struct {
	Version            int
	Fortran, BigEndian bool
}

// flat is a cell's index in C order.
func flat(cell, shape []int) (index int) {
	for axis, at := range cell {
		index = index*shape[axis] + at
	}
	return index
}

// encode returns a .npy file, given each item by its index in C order.
func (f form) encode(descr string, shape []int, item func(int) any) []byte {
	order, fortran, walk := binary.ByteOrder(binary.LittleEndian), "False", slices.Clone(shape)
	if f.BigEndian {
		order, descr = binary.BigEndian, strings.ReplaceAll(descr, "<", ">")
	}
	if f.Fortran {
		fortran = "True"
		slices.Reverse(walk)
	}
	lengths := strings.ReplaceAll(strings.Trim(fmt.Sprint(shape), "[]"), " ", "L, ")
	text := fmt.Sprintf("{'descr': %s, 'fortran_order': %s, 'shape': (%s,), }\n", descr, fortran, lengths)
	file := binary.LittleEndian.AppendUint32(append([]byte("\x93NUMPY"), byte(f.Version), 0), uint32(len(text)))
	file = append(file[:8+2*min(f.Version, 2)], text...)
	for cell := range cells(make([]int, len(walk)), walk) {
		if cell = slices.Clone(cell); f.Fortran {
			slices.Reverse(cell)
		}
		file = must(binary.Append(file, order, item(flat(cell, shape))))
	}
	return file
}

// archive returns a zip of one file under each name.
func archive(method uint16, file []byte, names ...string) []byte {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for _, name := range names {
		must(must(w.CreateHeader(&zip.FileHeader{Name: name, Method: method})).Write(file))
	}
	must(0, w.Close())
	return b.Bytes()
}

// readsAs reads a file into a new field, and checks each cell, given by its index in C order, and that the ghosts are still zero.
func readsAs[T comparable](ctx context.Context, c *comm.Comm, path string, config grid.Config, value func(int) T) (*grid.Field[T], error) {
	g := must(grid.New(ctx, c, config))
	f := must(grid.NewField[T](g, c.Size()%2))
	want := make([]T, len(f.Data))
	for cell := range cells(g.Block(c.Rank())) {
		want[f.Index(cell...)] = value(flat(cell, config.Shape))
	}
	if err := f.ReadFile(ctx, path); err != nil {
		return nil, err
	}
	for i := range want {
		if f.Data[i] != want[i] {
			return nil, fmt.Errorf("from %s, Data[%d] is %v; want %v", path, i, f.Data[i], want[i])
		}
	}
	return f, nil
}

// A particle has padding within, between and after its parts.
type particle struct {
	Alive bool
	At    [2]float64
	spins [2]spin
	_     int32
	Ψ     complex64
	ID    int16
}

type spin struct {
	Axis  int8
	Speed float32
}

func particleOf(i int) particle {
	return particle{Alive: i%3 == 0, At: [2]float64{float64(i), 0.5}, spins: [2]spin{{int8(i), 1}, {2, float32(-i)}}, Ψ: complex(float32(i), 0), ID: int16(i)}
}

// storedParticle has other types, order and padding.
const storedParticle = `[('ID', '<i2'), ('', '|V3'), ('\u03a8', '<f4'), ('spins', [('Speed', '<f4'), ('Axis', 'i1')], (2,)),
	('At', '<f4', (2,)), ('Alive', '?'), ('', '|V1')]`

func storedParticleOf(i int) any {
	p := particleOf(i)
	var b struct {
		ID    int16
		Junk  [3]byte
		Psi   float32
		Spins [2]struct {
			Speed float32
			Axis  int8
		}
		At    [2]float32
		Alive [2]byte
	}
	b.ID, b.Junk, b.Psi, b.At = p.ID, [3]byte{1, 2, 3}, real(p.Ψ), [2]float32{float32(i), 0.5}
	for k, s := range p.spins {
		b.Spins[k].Speed, b.Spins[k].Axis = s.Speed, s.Axis
	}
	if p.Alive {
		b.Alive[0] = 7
	}
	return b
}

// An element is a Go type, and one that a file may have for it.
type element struct {
	descr string
	axes  []int
	item  func(int) any
	read  func(context.Context, *comm.Comm, string, grid.Config) error
}

// elementOf has its fields read, and then written and read again.
func elementOf[T comparable](descr string, axes []int, item func(int) any, value func(int) T) element {
	return element{descr, axes, item, func(ctx context.Context, c *comm.Comm, path string, config grid.Config) error {
		f, err := readsAs(ctx, c, path, config, value)
		if err != nil {
			return err
		}
		again := strings.Split(path, ".np")[0] + "2.npy"
		if err := f.WriteFile(ctx, again); err != nil {
			return err
		}
		_, err = readsAs(ctx, c, again, grid.Config{Shape: config.Shape}, value)
		return err
	}}
}

var elements = []element{
	elementOf("'<f8'", nil, func(i int) any { return float64(i) }, func(i int) float64 { return float64(i) }),
	elementOf("'<i2'", nil, func(i int) any { return int16(-i) }, func(i int) complex128 { return complex(float64(int16(-i)), 0) }),
	elementOf("'<u4'", []int{3}, func(i int) any { return uint32(i) }, func(i int) [3]int { return [3]int{3 * i, 3*i + 1, 3*i + 2} }),
	elementOf("'<f4'", []int{2, 3}, func(i int) any { return float32(i) }, func(i int) (m [2][3]float32) {
		for k := range 6 {
			m[k/3][k%3] = float32(6*i + k)
		}
		return m
	}),
	elementOf(storedParticle, nil, storedParticleOf, particleOf),
	elementOf(storedParticle, []int{2}, storedParticleOf, func(i int) [2]particle { return [2]particle{particleOf(2 * i), particleOf(2*i + 1)} }),
}

// drawConfig gives blocks that may be uneven or empty.
func drawConfig(r *rand.Rand, ranks int) grid.Config {
	axes := []int{1, 2, 2, 3, 3, 4, 7}[r.IntN(7)]
	config := grid.Config{Ranks: slices.Repeat([]int{1}, axes)}
	for range axes {
		config.Shape = append(config.Shape, 1+r.IntN([]int{1: 20, 40, 11, 5, 7: 2}[axes]))
	}
	long := r.IntN(axes)
	config.Ranks[long] = 0
	if r.IntN(2) == 0 {
		config.Sizes = make([][]int, axes)
		config.Sizes[long] = make([]int, ranks)
		for range config.Shape[long] {
			config.Sizes[long][r.IntN(1+r.IntN(ranks))]++
		}
		return config
	}
	if ranks%2 == 0 && config.Ranks[0] != 0 {
		config.Ranks[0] = 2
	}
	return config
}

func TestEveryFormOfFileIsReadExactly(t *testing.T) {
	defer func(low, high int) { store.MinChunk, store.MaxChunk = low, high }(store.MinChunk, store.MaxChunk)
	for seed := range 120 / jobtest.Thinning() {
		r, e := rand.New(rand.NewPCG(uint64(seed), 2)), elements[(seed+seed/6)%len(elements)]
		var hosts string
		for range 1 + r.IntN(9) {
			hosts += string(rune('A' + r.IntN(1+seed%5/2)))
		}
		f, config := form{1 + r.IntN(3), seed%2 == 0, r.IntN(2) == 0}, drawConfig(r, len(hosts))
		shape, path := slices.Concat(config.Shape, e.axes), filepath.Join(t.TempDir(), "a.npz")
		file := f.encode(e.descr, shape, e.item)
		store.MinChunk, store.MaxChunk = 1, len(file)>>r.IntN(6)
		put(t, path, [][]byte{file, archive(zip.Store, file, "x.npy"), archive(zip.Deflate, file, "x.npy")}[seed%3])
		commtest.RunHosts(t, hosts, func(ctx context.Context, c *comm.Comm) error { return e.read(ctx, c, path, config) })
		if got, err := grid.FileShape(path); t.Failed() || !slices.Equal(got, shape) {
			t.Fatalf("seed %d, on %s, %+v, %+v; FileShape gave %v, %v", seed, hosts, f, config, got, err)
		}
	}
}

// The chunks are of their usual size, so each is turned in many tiles.
func TestALargeFileInFortranOrderIsRead(t *testing.T) {
	config, path := grid.Config{Shape: []int{37, 19, 131}}, filepath.Join(t.TempDir(), "a.npy")
	put(t, path, form{Version: 1, Fortran: true}.encode("'<i4'", config.Shape, func(i int) any { return int32(i) }))
	commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
		_, err := readsAs(ctx, c, path, config, func(i int) int { return i })
		return err
	})
}

func TestFortranOrderHasAtMostNineAxes(t *testing.T) {
	config, dir := grid.Config{Shape: []int{2, 1, 1, 1, 1, 1, 1, 3}}, t.TempDir()
	for i, e := range elements[2:4] {
		put(t, filepath.Join(dir, fmt.Sprint(9+i, ".npy")), form{Version: 1, Fortran: true}.encode(e.descr, slices.Concat(config.Shape, e.axes), e.item))
	}
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		wantError(t, elements[3].read(ctx, c, filepath.Join(dir, "10.npy"), config), nil, "10 axes", "the limit is 9")
		return elements[2].read(ctx, c, filepath.Join(dir, "9.npy"), config)
	})
}

func TestAStructIsWrittenWithoutItsPadding(t *testing.T) {
	type cell struct {
		Kind uint8
		Mass [1]float32
		None struct{}
	}
	path := filepath.Join(t.TempDir(), "a.npy")
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		f := newField[cell](ctx, c, 0, 2)
		copy(sys.Bytes(f.Data), bytes.Repeat([]byte{0xee}, 12))
		f.Data[0].Kind, f.Data[0].Mass[0] = uint8(c.Rank()), 1
		return cmp.Or(f.WriteFile(ctx, path), f.ReadFile(ctx, path))
	})
	file := string(must(os.ReadFile(path)))
	if !strings.Contains(file, "'descr': [('Kind', '|u1'), ('Mass', '<f4', (1,)), ('None', [])],") || !strings.HasSuffix(file, " \n\x00\x00\x00\x80\x3f\x01\x00\x00\x80\x3f") {
		t.Errorf("got %q", file)
	}
}
