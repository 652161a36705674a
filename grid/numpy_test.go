//go:build numpy

package grid_test

import (
	"cmp"
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/grid"
)

// python runs a script in dir, in which made(name) is the array of that type that the Go side makes too.
func python(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("/usr/bin/python3", "-c", `
import numpy as np
names = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128 vector".split()
def made(name):
    i = np.arange(105).reshape(3, 5, 7)
    if name == "vector": return np.stack([i, -i], axis=-1).astype("float32")
    if name == "float16": return (1 + i / 1024).astype(name)
    if name.startswith("complex"): return (i - 2j * i).astype(name)
    return (i % 3 == 0 if name == "bool" else -i if name.startswith("int") else i).astype(name)
`+script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

// forms are the files that save(name, array) makes, by what follows the name.
var forms = strings.Fields("1.npy 2.npy 3.npy F.npy B.npy .npz Z.npz/arr_0 Z.npz/FB")

const save = `
def save(name, a):
    for version in 1, 2, 3:
        with open(f"{name}{version}.npy", "wb") as f: np.lib.format.write_array(f, a, (version, 0))
    big = a.astype(a.dtype.newbyteorder(">"))
    np.save(name + "F", np.asfortranarray(a))
    np.save(name + "B", big)
    np.savez(name, np.asfortranarray(a))
    np.savez_compressed(name + "Z", a, FB=np.asfortranarray(big))
`

var madeGrid = grid.Config{Shape: []int{3, 5, 7}}

// trade reads NumPy's file of each form, and writes one for it.
func trade[T comparable](ctx context.Context, c *comm.Comm, dir, name string, value func(int) T) (err error) {
	var f *grid.Field[T]
	for _, form := range forms {
		if f, err = readsAs(ctx, c, filepath.Join(dir, name+form), madeGrid, value); err != nil {
			return err
		}
	}
	return f.WriteFile(ctx, filepath.Join(dir, name+".npy"))
}

func TestNumPyReadsOurFilesAndWeReadIts(t *testing.T) {
	dir := t.TempDir()
	python(t, dir, save+`
for name in names: save(name, made(name))
a = made("float64")
np.save("structured", np.zeros(a.shape, [("shape", "f8"), ("é", "i4", (2,))]))
np.save("'|O'", a.astype(object))
np.save("'<U32'", a.astype(str))
np.save("'<i8'", a.astype(int))
np.save("shape", np.float64(1))
`)
	commtest.RunHosts(t, "AABB", func(ctx context.Context, c *comm.Comm) error {
		f := newField[float64](ctx, c, 0, 3, 5, 7)
		for _, cause := range []string{"structured", "'|O'", "'<U32'", "'<i8'", "shape"} {
			wantError(t, f.ReadFile(ctx, filepath.Join(dir, cause+".npy")), comm.ErrMismatch, cause+".npy: it", " "+cause)
		}
		for _, name := range strings.Fields("uint8 uint16 uint32 float32") {
			must(readsAs(ctx, c, filepath.Join(dir, name+"Z.npz/FB"), madeGrid, asFloat))
		}
		must(readsAs(ctx, c, filepath.Join(dir, "float16B.npy"), madeGrid, func(i int) float32 { return 1 + float32(i)/1024 }))
		return cmp.Or(
			trade(ctx, c, dir, "bool", func(i int) bool { return i%3 == 0 }),
			trade(ctx, c, dir, "int8", func(i int) int8 { return int8(-i) }),
			trade(ctx, c, dir, "int16", func(i int) int16 { return int16(-i) }),
			trade(ctx, c, dir, "int32", func(i int) int32 { return int32(-i) }),
			trade(ctx, c, dir, "int64", func(i int) int { return -i }),
			trade(ctx, c, dir, "uint8", func(i int) uint8 { return uint8(i) }),
			trade(ctx, c, dir, "uint16", func(i int) uint16 { return uint16(i) }),
			trade(ctx, c, dir, "uint32", func(i int) uint32 { return uint32(i) }),
			trade(ctx, c, dir, "uint64", func(i int) uint64 { return uint64(i) }),
			trade(ctx, c, dir, "float16", func(i int) float16 { return float16(0x3c00 + i) }),
			trade(ctx, c, dir, "float32", func(i int) float32 { return float32(i) }),
			trade(ctx, c, dir, "float64", asFloat),
			trade(ctx, c, dir, "complex64", func(i int) complex64 { return complex(float32(i), float32(-2*i)) }),
			trade(ctx, c, dir, "complex128", func(i int) complex128 { return complex(float64(i), float64(-2*i)) }),
			trade(ctx, c, dir, "vector", func(i int) [2]float32 { return [2]float32{float32(i), float32(-i)} }),
		)
	})
	python(t, dir, `
for name in names:
    for mode in None, "r":
        ours = np.load(name + ".npy", mmap_mode=mode)
        assert ours.dtype == made(name).dtype and np.array_equal(ours, made(name)), name
`)
}

func TestNumPyTradesRecordArrays(t *testing.T) {
	type body struct {
		Alive bool
		Turn  [2][2]float64
		spins [2]spin
		_     int32
		É     complex64
		ID    int16
	}
	const records = `
def records(align):
    i = np.arange(105).reshape(3, 5, 7)
    spin = np.dtype([("Axis", "i1"), ("Speed", "f4")], align=align)
    a = np.zeros(i.shape, np.dtype([("Alive", "?"), ("Turn", "f8", (2, 2)), ("spins", spin, (2,)), ("É", "c8"), ("ID", "i2")], align=align))
    a["Alive"], a["Turn"][..., 0, 1], a["spins"]["Axis"][..., 1], a["spins"]["Speed"][..., 0], a["É"], a["ID"] = i % 3 == 0, i, i, i / 4, 1j * i, -i
    return a
`
	dir := t.TempDir()
	python(t, dir, save+records+`
save("packed", records(False))
save("aligned", records(True))
save("view", records(True)[["Alive", "ID"]])
np.save("greek", np.array([(1.5,), (2.5,)], [(("a title", "Ψ"), "f4")]))
`)
	commtest.RunHosts(t, "AAB", func(ctx context.Context, c *comm.Comm) error {
		bodyOf := func(i int) body {
			x := float32(i)
			return body{Alive: i%3 == 0, Turn: [2][2]float64{{0, float64(i)}}, spins: [2]spin{{0, x / 4}, {int8(i), 0}}, É: complex(0, x), ID: int16(-i)}
		}
		type view struct {
			ID    int
			Alive bool
		}
		type greek struct{ Ψ float64 }
		f := must(readsAs(ctx, c, filepath.Join(dir, "greek.npy"), grid.Config{Shape: []int{2}}, func(i int) greek { return greek{1.5 + float64(i)} }))
		return cmp.Or(f.WriteFile(ctx, filepath.Join(dir, "greek.npy")), trade(ctx, c, dir, "packed", bodyOf), trade(ctx, c, dir, "aligned", bodyOf),
			trade(ctx, c, dir, "view", func(i int) view { return view{-i, i%3 == 0} }))
	})
	python(t, dir, records+`
for mode in None, "r":
    ours = np.load("aligned.npy", mmap_mode=mode)
    assert ours.dtype == records(False).dtype and np.array_equal(ours, records(False))
assert list(np.load("greek.npy")["Ψ"]) == [1.5, 2.5]
`)
}
