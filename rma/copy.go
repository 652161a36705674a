package rma

import (
	"context"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/sys"
)

var (
	byIget = engine.DeclareStarter("rma.Iget")
	byIput = engine.DeclareStarter("rma.Iput")
)

// Get copies a rank's elements, from index at on, into dst.
func (w *Window[T]) Get(ctx context.Context, dst []T, rank, at int) error {
	return (*window)(w).get(ctx, sys.Bytes(dst), span{rank, at, len(dst)})
}

func (w *window) get(ctx context.Context, dst []byte, s span) error {
	if p, memory := w.atHand(s); p != nil {
		sys.Read(dst, memory)
		return nil
	}
	_, err := w.access(ctx, "rma.Get", &access{op: opGet, span: s, data: dst})
	return err
}

// Put copies src to a rank's elements, from index at on. They are in place when it returns.
func (w *Window[T]) Put(ctx context.Context, src []T, rank, at int) error {
	return (*window)(w).put(ctx, sys.Bytes(src), span{rank, at, len(src)})
}

func (w *window) put(ctx context.Context, src []byte, s span) error {
	if p, memory := w.atHand(s); p != nil {
		sys.Write(memory, src)
		return nil
	}
	_, err := w.access(ctx, "rma.Put", &access{op: opPut, span: s, data: src})
	return err
}

// Iget starts a [Window.Get]. Any error comes as the request's result. Requests
// to another host that are started together share their round trip.
func (w *Window[T]) Iget(dst []T, rank, at int) comm.Request {
	return (*window)(w).start(byIget, &access{op: opGet, span: span{rank, at, len(dst)}, data: sys.Bytes(dst)})
}

// Iput starts a [Window.Put], as [Window.Iget] does a Get.
func (w *Window[T]) Iput(src []T, rank, at int) comm.Request {
	return (*window)(w).start(byIput, &access{op: opPut, span: span{rank, at, len(src)}, data: sys.Bytes(src)})
}
