package member

import (
	"math"
	"runtime"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/progress"
	"github.com/shmcomm/shmcomm/internal/sys"
)

type withoutCollectives struct{}

func (withoutCollectives) LatestLocked() frame.Signature      { return frame.Signature{} }
func (withoutCollectives) CompareLocked(int, frame.Signature) {}

func twoNeighbors(t *testing.T) (worlds [2]*Group) {
	config := engine.Config{Job: 1, Host: []int{0, 0}, Annex: new(annex.Heap), Goroutines: true, Sizes: engine.DefaultSizes, Timing: progress.UntimedWaits}
	config.Segment = sys.Aligned(hostmem.Size(len(worlds), config.Sizes.LaneBytes))
	for config.Rank = range worlds {
		world, err := Start(config, Hooks{}, func(*Group) Calls { return withoutCollectives{} })
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(world.Kill)
		worlds[config.Rank] = world
	}
	return worlds
}

// A neighbor answers a ping in the middle of a run of frames, and shows that it has read them only at the end.
func TestCloseHearsOfReadingThatShowsAfterThePong(t *testing.T) {
	worlds := twoNeighbors(t)
	closer, reader := worlds[0], worlds[1]
	j, peer := closer.job, closer.Members[1]

	reader.job.Lock()
	reader.HandleLocked(frame.Answer, func(*frame.Head, []byte) error { // holds up the end of the run
		for ponged := false; !ponged; runtime.Gosched() {
			j.Lock()
			ponged = uint32(peer.ActivityLocked()) > 0
			j.Unlock()
		}
		time.Sleep(20 * time.Millisecond) // lets the closer sleep again; the test must pass with any pause
		return nil
	})
	j.Lock()
	closer.SendLocked(&engine.Message{Data: []byte{1}, Count: 1, Type: datatype.Of[byte](), Peer: 1}, link.Now)
	heard := make(chan struct{})
	go func() {
		defer close(heard)
		defer j.Unlock()
		j.awaitHeardLocked(math.MaxInt64)
	}()
	j.Lock() // once the ping has gone
	closer.tellLocked(1, frame.Answer, frame.Head{}, nil)
	j.Unlock()
	reader.job.Unlock()

	select {
	case <-heard:
	case <-time.After(time.Minute):
		t.Fatal("the neighbor has read the message, and nothing woke the rank that is closing")
	}
}
