package write

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/grid"
	"github.com/shmcomm/shmcomm/internal/launch/bench/output"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

// plainPiece is what the plain write passes in one call. It stays in the cache, as dd's buffer does.
const plainPiece = spec.MiB

// writer is one rank's part.
type writer struct {
	task
	world *comm.Comm
	grid  *grid.Grid
	field *grid.Field[float64]
	piece []byte
}

// BeRank does the task in args. Rank 0 prints the report.
func BeRank(ctx context.Context, world *comm.Comm, args []string) (err error) {
	w := &writer{world: world, piece: make([]byte, plainPiece)}
	if err := json.Unmarshal([]byte(strings.Join(args, " ")), &w.task); err != nil {
		return err
	}
	if w.grid, err = grid.New(ctx, world, grid.Config{Shape: []int{w.Edge, w.Edge, w.Edge}}); err != nil {
		return err
	}
	defer w.grid.Close()
	if w.field, err = grid.NewField[float64](w.grid, 1); err != nil {
		return err
	}
	rand.Read(w.piece)
	clear(w.field.Data) // so that the ghosts' pages do not count as extra memory
	for at, value := range w.cells() {
		w.field.Data[at] = value
	}

	r, err := w.measure(ctx)
	if err != nil || world.Rank() != 0 {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(r)
}

// cells yields the index of each cell in this rank's block, and its value: its place in the whole cube.
func (w *writer) cells() iter.Seq2[int, float64] {
	start, size := w.grid.Block(w.world.Rank())
	return func(yield func(int, float64) bool) {
		for x := start[0]; x < start[0]+size[0] && len(w.field.Data) > 0; x++ {
			for y := start[1]; y < start[1]+size[1]; y++ {
				at, place := w.field.Index(x, y, start[2]), (x*w.Edge+y)*w.Edge+start[2]
				for z := range size[2] {
					if !yield(at+z, float64(place+z)) {
						return
					}
				}
			}
		}
	}
}

func (w *writer) measure(ctx context.Context) (*report, error) {
	r := &report{Machine: output.ThisMachine(), Ranks: w.grid.Ranks(), Bytes: w.bytes()}
	before, err := memory("VmRSS")
	if err != nil {
		return nil, err
	}
	path := filepath.Join(w.Dir, "field.npy")
	for range w.Rounds {
		plain, err := w.time(ctx, path, func() error { return w.writePlain(path) })
		if err != nil {
			return nil, err
		}
		field, err := w.time(ctx, path, func() error { return w.field.WriteFile(ctx, path) })
		if err != nil {
			return nil, err
		}
		r.Plain, r.Field = append(r.Plain, plain), append(r.Field, field)
	}
	r.Ratio = spec.Median(r.Field) / spec.Median(r.Plain)
	peak, err := memory("VmHWM")
	if err != nil {
		return nil, err
	}
	if r.ExtraMemory, err = coll.AllreduceValue(ctx, w.world, peak-before, coll.Max); err != nil {
		return nil, err
	}
	return r, w.check(ctx, path)
}

// time gives the slowest rank's time in write. The file before is removed first, untimed.
func (w *writer) time(ctx context.Context, path string, write func() error) (float64, error) {
	if w.world.Rank() == 0 {
		// Syncing the folder keeps the cost of the removal out of the next file's sync.
		if err := errors.Join(os.RemoveAll(path), syncFolder(w.Dir)); err != nil {
			return 0, err
		}
	}
	if err := coll.Barrier(ctx, w.world); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := write(); err != nil {
		return 0, err
	}
	return coll.AllreduceValue(ctx, w.world, float64(time.Since(start)), coll.Max)
}

func syncFolder(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// writePlain is rank 0's alone.
func (w *writer) writePlain(path string) error {
	if w.world.Rank() != 0 {
		return nil
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	for left := w.bytes(); left > 0 && err == nil; left -= plainPiece {
		_, err = f.Write(w.piece[:min(left, plainPiece)])
	}
	return errors.Join(err, f.Sync(), f.Close())
}

func (w *writer) check(ctx context.Context, path string) error {
	clear(w.field.Data)
	if err := w.field.ReadFile(ctx, path); err != nil {
		return err
	}
	for at, want := range w.cells() {
		if got := w.field.Data[at]; got != want {
			return fmt.Errorf("wrong result: cell %.0f was read back as %v", want, got)
		}
	}
	return nil
}

// memory reads one of the kernel's counts for this process, in bytes.
func memory(name string) (int, error) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), name+":")
	var kib int
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		return 0, fmt.Errorf("%s in /proc/self/status: %w", name, err)
	}
	return kib * spec.KiB, nil
}
