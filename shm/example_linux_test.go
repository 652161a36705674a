package shm_test

import (
	"fmt"
	"log"

	"github.com/shmcomm/shmcomm/shm"
)

// A goroutine plays the other process here, which would map the segment with
// Open and lay the same things over it.
func Example() {
	shape := shm.Shape{Records: 64, BodyBytes: 4096}
	segment, err := shm.Create(128 + shape.Size())
	if err != nil {
		log.Fatal(err)
	}
	defer segment.Close()
	bell, ring := shm.NewDoorbell(segment.Bytes()), segment.Bytes()[128:]

	writer, err := shm.NewWriter(ring, shape)
	if err != nil {
		log.Fatal(err)
	}
	rung := make(chan struct{})
	go func() {
		writer.TryWrite([]byte("greeting"), []byte("hello"))
		bell.Ring()
		close(rung)
	}()

	reader, err := shm.NewReader(ring, shape)
	if err != nil {
		log.Fatal(err)
	}
	for !reader.Ready() {
		if ticket := bell.Arm(); !reader.Ready() {
			bell.Wait(ticket, 0)
		}
	}
	head, body, _, err := reader.Peek()
	fmt.Printf("%s: %s %v\n", head, body, err)
	reader.Release()
	<-rung
	// Output: greeting: hello <nil>
}
