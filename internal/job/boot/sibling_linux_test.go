package boot

import (
	"fmt"
	"testing"
	"time"
)

func TestAStoppedLeaderIsNamedAndNotItsSibling(t *testing.T) {
	const stopped = treeChild + 1
	h := newHandJob(t, treeSize+1)
	root := standIn(t, h.rankEnv(0, ""))
	defer root.disperse()
	must(root.locateRendezvous())
	must(0, root.world.record(&ready{Patience: time.Hour}))
	failed := make(chan error)
	go func() {
		_, err := root.announceLayout()
		failed <- err
	}()
	for rank := 1; rank < stopped; rank++ {
		h.start(rank, fmt.Sprint("SHMCOMM_HOST=", rank))
	}
	leadByHand(t, h, stopped)
	for due := false; !due; time.Sleep(time.Millisecond) {
		root.world.update(func() {
			if due = len(root.world.receipts) == fanOut+1; due {
				root.world.waitAtMostLocked(0)
			}
		})
	}
	wantText(t, await(t, failed), fmt.Sprintf("has not passed from rank %d to rank %d", treeParent, stopped))
}
