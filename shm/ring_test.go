package shm

import (
	"bytes"
	"errors"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/shmcomm/shmcomm/internal/sys"
)

func TestASleepingReaderGetsEveryRecord(t *testing.T) {
	const count = 20000
	shape := Shape{Records: 8, BodyBytes: 1024}
	mem, bell := sys.Aligned(shape.Size()), NewDoorbell(sys.Aligned(4))
	w, err := NewWriter(mem, shape)
	if err != nil {
		t.Fatal(err)
	}
	r, err := NewReader(mem, shape)
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		for i := range count {
			for !w.TryWrite([]byte{byte(i)}, make([]byte, i%shape.MaxBody())) {
				runtime.Gosched()
			}
			bell.Ring()
		}
	}()
	for i := range count {
		for !r.Ready() {
			if ticket := bell.Arm(); !r.Ready() {
				bell.Wait(ticket, 0)
			}
		}
		head, body, ok, err := r.Peek()
		if !ok || err != nil || head[0] != byte(i) || len(body) != i%shape.MaxBody() {
			t.Fatalf("record %d has head %v and %d bytes (ok %v, error %v)", i, head, len(body), ok, err)
		}
		r.Release()
	}
}

func TestANewWriterCarriesOn(t *testing.T) {
	shape := Shape{Records: 8, BodyBytes: 1024}
	mem := sys.Aligned(shape.Size())
	r, err := NewReader(mem, shape)
	if err != nil {
		t.Fatal(err)
	}
	// Each writer adds three records, of which the last is still unread when the next begins.
	for written, read := 0, 0; written < 60; {
		w, err := NewWriter(mem, shape)
		if err != nil {
			t.Fatal(err)
		}
		for range 3 {
			if !w.TryWrite([]byte{byte(written)}, bytes.Repeat([]byte{byte(written)}, written*3)) {
				t.Fatalf("record %d does not fit", written)
			}
			written++
		}
		for ; read < written-1; read++ {
			head, body, ok, err := r.Peek()
			if !ok || err != nil || head[0] != byte(read) || !bytes.Equal(body, bytes.Repeat(head, read*3)) {
				t.Fatalf("record %d is %v, %v (ok %v, error %v)", read, head, body, ok, err)
			}
			r.Release()
		}
	}
}

func TestEndsOfDifferentShapesAreRefused(t *testing.T) {
	one, other := Shape{Records: 8, BodyBytes: 1024}, Shape{Records: 4, BodyBytes: 1024}
	mem := sys.Aligned(one.Size())
	if _, err := NewWriter(mem, one); err != nil {
		t.Fatal(err)
	}
	_, readerErr := NewReader(mem, other)
	_, writerErr := NewWriter(mem, other)
	for _, err := range []error{readerErr, writerErr} {
		if err == nil || !strings.Contains(err.Error(), "in use with shape {Records:8 BodyBytes:1024}") {
			t.Errorf("got %v", err)
		}
	}
}

// NewWriter is called outside the writers' lock, so it must not read what the others are writing.
func TestAWriterMayJoinWhileOthersTakeTurns(t *testing.T) {
	const writers, each = 4, 50
	shape := Shape{Records: 8, BodyBytes: 1024}
	mem := make([]byte, shape.Size())
	reader, err := NewReader(mem, shape)
	if err != nil {
		t.Fatal(err)
	}
	var (
		lock    sync.Mutex
		at      Position
		writing sync.WaitGroup
	)
	write := func() {
		w, err := NewWriter(mem, shape)
		if err != nil {
			panic(err)
		}
		if !w.Drained() {
			t.Error("a writer that has written nothing is not drained")
		}
		for n := 0; n < each; runtime.Gosched() {
			lock.Lock()
			if w.Resume(at); w.TryWrite([]byte{1}, make([]byte, 200)) {
				n++
			}
			at = w.Position()
			lock.Unlock()
		}
	}
	writing.Go(write)
	for n := 0; n < writers*each; runtime.Gosched() {
		if _, _, ok, err := reader.Peek(); err != nil {
			t.Fatal(err)
		} else if ok {
			reader.Release()
			if n++; n < writers {
				writing.Go(write)
			}
		}
	}
	writing.Wait()
}

func TestARecordBuiltInPlaceAppearsAtCommit(t *testing.T) {
	shape := Shape{Records: 8, BodyBytes: 1024}
	mem := sys.Aligned(shape.Size())
	w, writerErr := NewWriter(mem, shape)
	r, readerErr := NewReader(mem, shape)
	if err := errors.Join(writerErr, readerErr); err != nil {
		t.Fatal(err)
	}
	head, body, ok := w.Reserve(1, 4)
	copy(body, "body")
	copy(head, "h")
	if !ok || r.Ready() {
		t.Fatalf("Reserve gave %v, and the record is ready: %v", ok, r.Ready())
	}
	w.Commit()
	if head, body, _, err := r.Peek(); string(head) != "h" || string(body) != "body" {
		t.Errorf("got %q and %q: %v", head, body, err)
	}
}
