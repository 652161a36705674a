package progress

import (
	"net"
	"testing"

	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/link"
)

// A startedTransfer is an Engine whose first pass begins something that a peer must answer.
type startedTransfer struct{ started chan struct{} }

func (e *startedTransfer) PassLocked(bool) bool {
	select {
	case <-e.started:
		return false
	default:
		close(e.started)
		return true
	}
}

func (*startedTransfer) CopyLocked() bool    { return false }
func (*startedTransfer) CanCopyLocked() bool { return false }
func (*startedTransfer) WantRoomLocked()     {}
func (*startedTransfer) DueLocked() Urgency  { return Soon }

func TestSocketGoroutineDoesNotRestOnWorkThatIsLeftToIt(t *testing.T) {
	const laneBytes = 64 << 10
	engine := &startedTransfer{make(chan struct{})}
	host := hostmem.Attach(hostmem.Config{Size: 1, Segment: make([]byte, hostmem.Size(1, laneBytes)), LaneBytes: laneBytes})
	l := &Loop{config: Config{Engine: engine, Host: host, Timing: DefaultTiming}}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	n, err := link.NewNetwork(link.Config{Lock: l}, listener)
	if err != nil {
		t.Fatal(err)
	}
	defer n.Poller.Close()

	l.sockets.notePoll() // by a call that has since returned
	l.ServeLocked(n)
	<-engine.started
	l.Lock()
	if l.sockets.resting {
		t.Error("it rests, though no call polls and no tick is due")
	}
	l.stopped = true
	n.Stop()
	l.Unlock()
	l.background.Wait()
	n.Wait()
}
