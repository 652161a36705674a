package engine

import (
	"context"
	"errors"
	"testing"

	"github.com/shmcomm/shmcomm/internal/fault"
)

// startTask makes a call that leaves a receive from a member pending.
func (r testRank) startTask(from int) (h Handle) {
	check(r.t, r.run(func(*Collective) error {
		task := new(Task)
		task.Begin(r.Group, "task", false)
		task.Receive(Part{Member: from, Buffer: make([]byte, eagerSize)})
		h = task.Detach()
		return nil
	}))
	return h
}

func TestEachPendingTasksQuestionIsAnswered(t *testing.T) {
	for agreed := range 2 {
		ranks := startRanks(t, "aa", UntimedWaits)
		tasks := []Handle{ranks[0].startTask(1), ranks[0].startTask(1)}
		for _, h := range tasks {
			ranks[0].locked(func(*Engine) { h.request.task.inquireLocked() })
		}
		check(t, ranks[0].send(eagerSize, 1, 0)) // it follows both questions
		check(t, ranks[1].recv(eagerSize, 0, 0))

		for range agreed {
			check(t, ranks[1].run(func(c *Collective) error {
				c.StartSend(0, make([]byte, eagerSize), eagerSize)
				return c.Complete(context.Background())
			}))
		}
		other := new(Collective)
		check(t, ranks[1].Begin(t.Context(), other, &Call{2}, nil))
		other.End(nil, -1, 0)

		_, _, err := tasks[agreed].Wait(context.Background(), "Wait")
		if failure, ok := err.(*TaskError); !ok || !errors.Is(failure.Err, fault.ErrMismatch) {
			t.Errorf("after %d calls that agree, Wait returned %v", agreed, err)
		}
	}
}

// Closing drops the sends that a rank's tasks still had queued.
func TestTaskTakesNoMemberThatClosedForOneThatDisagrees(t *testing.T) {
	ranks := derive(startRanks(t, "aa", UntimedWaits))
	for range 2 * historyLength {
		check(t, ranks[1].run(func(*Collective) error { return nil }))
	}
	check(t, ranks[1].Close())
	_, _, err := ranks[0].startTask(1).Wait(context.Background(), "Wait")
	if failure, ok := err.(*TaskError); !ok || !errors.Is(failure.Err, fault.ErrPeerGone) {
		t.Errorf("Wait returned %v", err)
	}
}
