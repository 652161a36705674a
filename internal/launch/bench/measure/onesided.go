package measure

import (
	"cmp"
	"fmt"

	"github.com/shmcomm/shmcomm/rma"
)

// In oneSided, the first rank accesses the last, which meanwhile waits in the next collective.
var oneSided = []*Operation{
	{Name: "put", Pairwise: true, check: checkPut, prepare: func(t *trial) (err error) {
		t.bytesWindow, err = accessLast(t, t.Bytes, func(w *rma.Window[byte]) error { return w.Put(t.ctx, t.src, t.size-1, 0) })
		return err
	}},
	{Name: "get", Pairwise: true, check: checkGet, prepare: func(t *trial) (err error) {
		t.bytesWindow, err = accessLast(t, t.Bytes, func(w *rma.Window[byte]) error { return w.Get(t.ctx, t.dst, t.size-1, 0) })
		return err
	}},
	{Name: "add", Pairwise: true, oneWord: true, check: checkAdd, prepare: func(t *trial) error {
		_, err := accessLast(t, 1, func(w *rma.Window[int64]) (err error) {
			t.ticket, err = rma.Add(t.ctx, w, t.size-1, 0, 1)
			return err
		})
		return err
	}},
}

// accessLast makes a window of n elements a rank, and has the first rank's call access it.
func accessLast[T any](t *trial, n int, access func(*rma.Window[T]) error) (*rma.Window[T], error) {
	w, err := rma.New[T](t.ctx, t.world, n)
	if err != nil {
		return nil, err
	}
	clear(w.Local()) // to touch every page
	t.call, t.timed = idle, t.self == 0
	if t.timed {
		t.call = func(*trial) error { return access(w) }
	}
	t.finish = func() error { return w.Close(t.ctx) }
	return w, w.Sync(t.ctx)
}

func checkPut(t *trial) error {
	err := t.bytesWindow.Sync(t.ctx)
	if err == nil && t.self == t.size-1 {
		err = t.checkCopy(t.bytesWindow.Local(), 0, 0)
	}
	return cmp.Or(err, t.bytesWindow.Sync(t.ctx))
}

// checkGet makes a call of its own, since only here does the window's data change.
func checkGet(t *trial) error {
	w := t.bytesWindow
	if err := w.Sync(t.ctx); err != nil {
		return err
	}
	copy(w.Local(), t.src)
	if err := cmp.Or(w.Sync(t.ctx), t.call(t)); err != nil || t.self != 0 {
		return err
	}
	return t.checkCopy(t.dst, t.size-1, 0)
}

func checkAdd(t *trial) error {
	want := t.ticket + 1
	if err := t.call(t); err != nil || t.self != 0 || t.ticket == want {
		return err
	}
	return fmt.Errorf("wrong result: the next number is %d, not %d", t.ticket, want)
}
