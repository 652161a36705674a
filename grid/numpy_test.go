//go:build numpy

package grid_test

import (
	"cmp"
	"context"
	"os/exec"
	"path/filepath"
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

// trade reads NumPy's file of each version, and writes one for it.
func trade[T comparable](ctx context.Context, c *comm.Comm, dir, name string, value func(int) T) error {
	s := must(newSample(ctx, c, grid.Config{Shape: []int{3, 5, 7}}, 1, value))
	for _, version := range []string{"1", "2", "3"} {
		s.fill(nothing)
		if err := cmp.Or(s.ReadFile(ctx, filepath.Join(dir, name+version+".npy")), s.check("reading "+name, block)); err != nil {
			return err
		}
	}
	return s.WriteFile(ctx, filepath.Join(dir, name+".npy"))
}

func TestNumPyReadsOurFilesAndWeReadIts(t *testing.T) {
	dir := t.TempDir()
	python(t, dir, `
for name in names:
    for version in 1, 2, 3:
        with open(f"{name}{version}.npy", "wb") as f: np.lib.format.write_array(f, made(name), (version, 0))
a = made("float64")
np.save("Fortran", np.asfortranarray(a))
np.save("big-endian", a.astype(">f8"))
np.save("structured", np.zeros(a.shape, [("shape", "f8"), ("é", "i4", (2,))]))
np.save("type", a.astype(object))
np.save("shape", np.float64(1))
with open("zip.npy", "wb") as f: np.savez(f, a=a)
`)
	commtest.RunHosts(t, "AABB", func(ctx context.Context, c *comm.Comm) error {
		f := newField[float64](ctx, c, 0, 3, 5, 7)
		for _, cause := range []string{"Fortran", "big-endian", "structured", "type", "shape", "zip"} {
			wantError(t, f.ReadFile(ctx, filepath.Join(dir, cause+".npy")), nil, cause+".npy: it", " "+cause)
		}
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
