package shm

import (
	"runtime"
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
