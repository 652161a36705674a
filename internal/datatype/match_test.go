package datatype_test

import (
	"context"
	"errors"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/grid"
	"github.com/shmcomm/shmcomm/half"
	"github.com/shmcomm/shmcomm/hierarchy"
	"github.com/shmcomm/shmcomm/rma"
	"github.com/shmcomm/shmcomm/spmd"
)

type (
	latLon struct{ Lat, Lon float64 }
	lonLat struct{ Lon, Lat float64 }

	Lat float64
	Lon float64

	// foreignHalf stands for another module's float16.
	foreignHalf int16
	// A grade's method fails on most values.
	grade uint16
)

func (h foreignHalf) Float32() float32 { return half.Float16(h).Float32() }
func (g grade) Float32() float32       { return []float32{0}[g] }

type rankFunc = func(context.Context, *comm.Comm) error

func errorOf[T any](_ T, err error) error { return err }

// valueCalls are for two ranks. In each, rank 1 uses rank 0's data.
func valueCalls[T any]() map[string]rankFunc {
	var v T
	return map[string]rankFunc{
		"SendValue": func(ctx context.Context, c *comm.Comm) error {
			if c.Rank() == 0 {
				return comm.SendValue(ctx, c, v, 1, 0)
			}
			_, _, err := comm.RecvValue[T](ctx, c, 0, 0)
			return err
		},
		"BcastValue": func(ctx context.Context, c *comm.Comm) error { return errorOf(coll.BcastValue(ctx, c, v, 0)) },
		"Exchange": func(ctx context.Context, c *comm.Comm) error {
			return errorOf(coll.Exchange(ctx, c, map[int][]T{1: {v}}))
		},
		"spmd.Same": func(ctx context.Context, c *comm.Comm) error { return errorOf(spmd.Same(ctx, c, v)) },
	}
}

// plainCalls adds the calls that take only pointer-free elements.
func plainCalls[T any]() map[string]rankFunc {
	calls := valueCalls[T]()
	calls["Send"] = func(ctx context.Context, c *comm.Comm) error {
		if c.Rank() == 0 {
			return comm.Send(ctx, c, make([]T, 3), 1, 0)
		}
		return errorOf(comm.Recv(ctx, c, make([]T, 3), 0, 0))
	}
	calls["Bcast"] = func(ctx context.Context, c *comm.Comm) error { return coll.Bcast(ctx, c, make([]T, 3), 0) }
	calls["Ibcast"] = func(ctx context.Context, c *comm.Comm) error {
		return errorOf(coll.Ibcast(c, make([]T, 3), 0).Wait(ctx))
	}
	calls["rma.New"] = func(ctx context.Context, c *comm.Comm) error {
		w, err := rma.New[T](ctx, c, 3)
		return errors.Join(err, w.Close(ctx))
	}
	calls["hierarchy.Share"] = func(ctx context.Context, c *comm.Comm) error {
		s, err := hierarchy.Share[T](ctx, c, 3, nil)
		return errors.Join(err, s.Close())
	}
	calls["grid.Exchange"] = func(ctx context.Context, c *comm.Comm) error {
		f, err := newField[T](ctx, c, 2, 1)
		if err != nil {
			return err
		}
		return errors.Join(f.Exchange(ctx, grid.Faces), coll.Barrier(ctx, c))
	}
	calls["grid.Copy"] = func(ctx context.Context, c *comm.Comm) error {
		rows, rowsErr := newField[T](ctx, c, 2, 1)
		columns, columnsErr := newField[T](ctx, c, 1, 2)
		return errors.Join(rowsErr, columnsErr, grid.Copy(ctx, columns, rows), coll.Barrier(ctx, c))
	}
	return calls
}

func newField[T any](ctx context.Context, c *comm.Comm, ranks ...int) (*grid.Field[T], error) {
	g, err := grid.New(ctx, c, grid.Config{Shape: []int{4, 4}, Ranks: ranks})
	if err != nil {
		return nil, err
	}
	return grid.NewField[T](g, 1)
}

// meet has rank 0 make each of first, and rank 1 its namesake in second. Rank 1's error must be want.
func meet(t *testing.T, want error, first, second map[string]rankFunc) {
	t.Helper()
	for name := range first {
		for _, layout := range []string{"AA", "AB"} {
			errs := commtest.Try(t, layout, func(ctx context.Context, c *comm.Comm) error {
				return []rankFunc{first[name], second[name]}[c.Rank()](ctx, c)
			})
			if !errors.Is(errs[1], want) {
				t.Errorf("%s on %s: got %v, want %v", name, layout, errs[1], want)
			}
		}
	}
}

func TestFieldNamesArePartOfAType(t *testing.T) {
	meet(t, comm.ErrMismatch, plainCalls[latLon](), plainCalls[lonLat]())
	meet(t, comm.ErrMismatch, valueCalls[struct{ From, To string }](), valueCalls[struct{ To, From string }]())
	meet(t, comm.ErrMismatch, valueCalls[map[string][]*latLon](), valueCalls[map[string][]*lonLat]())
	meet(t, comm.ErrMismatch, valueCalls[struct{ Lat }](), valueCalls[struct{ Lon }]())
}

func TestAFloatsFormatIsPartOfAType(t *testing.T) {
	meet(t, comm.ErrMismatch, plainCalls[half.Float16](), plainCalls[half.BFloat16]())
	meet(t, comm.ErrMismatch, valueCalls[half.Float16](), valueCalls[uint16]())
	meet(t, comm.ErrMismatch, valueCalls[map[int][2]half.Float16](), valueCalls[map[int][2]half.BFloat16]())
}

func TestATypesOwnNameIsNoPartOfIt(t *testing.T) {
	// No other test may use their like, since errors name the first that a process has used.
	type plain struct{ North, East float64 }
	type tagged struct {
		North Lat `json:"latitude"`
		East  Lon
	}
	meet(t, nil, plainCalls[plain](), plainCalls[tagged]())
	meet(t, nil, plainCalls[half.Float16](), plainCalls[foreignHalf]())
	meet(t, nil, valueCalls[grade](), valueCalls[uint16]())
}
