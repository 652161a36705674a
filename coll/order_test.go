package coll_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
)

func TestNobodyLeavesABarrierBeforeAllHaveEntered(t *testing.T) {
	eachAlgorithm([]string{"AAAAA", "ABAABC"}, func(job conformance.Job) {
		var entered atomic.Int64
		job.Test(t, func(ctx context.Context, c *comm.Comm) error {
			for round := range 50 {
				entered.Add(1)
				if err := coll.Barrier(ctx, c); err != nil {
					return err
				}
				if got, want := int(entered.Load()), (round+1)*c.Size(); got < want {
					return fmt.Errorf("left barrier %d after %d entries, want %d", round, got, want)
				}
			}
			return nil
		})
	})
}

func TestValueResultsAreCopies(t *testing.T) {
	conformance.Job{Layout: "AAB"}.Test(t, func(ctx context.Context, c *comm.Comm) error {
		mine := []int{c.Rank()}
		own, err := coll.BcastValue(ctx, c, mine, 0)
		if err != nil {
			return err
		}
		all, err := coll.AllgatherValue(ctx, c, mine)
		if err != nil {
			return err
		}
		own[0], all[c.Rank()][0] = -1, -1
		if mine[0] != c.Rank() {
			return fmt.Errorf("a result shares memory with the argument")
		}
		return nil
	})
}

func TestNilAndEmptySlicesStayApart(t *testing.T) {
	conformance.Job{Layout: "AA"}.Test(t, func(ctx context.Context, c *comm.Comm) error {
		all, err := coll.AllgatherValue(ctx, c, [][]byte{nil, {}}[c.Rank()])
		if err == nil && (all[0] != nil || all[1] == nil) {
			return fmt.Errorf("got %#v", all)
		}
		return err
	})
}

func TestCollectivesAndMessagesNeverMeet(t *testing.T) {
	for _, layout := range []string{"AAA", "ABC"} {
		conformance.Job{Layout: layout}.Test(t, func(ctx context.Context, c *comm.Comm) error {
			next, previous, got := (c.Rank()+1)%3, (c.Rank()+2)%3, make([]int64, 2)
			if err := comm.Send(ctx, c, []int64{7, int64(c.Rank())}, next, 0); err != nil {
				return err
			}
			first := comm.Irecv(c, got, comm.AnySource, comm.AnyTag)
			unmatched := comm.Irecv(c, make([]int64, 2), comm.AnySource, comm.AnyTag)
			if err := conformance.Run(ctx, c, conformance.Sample(conformance.Suite(3), 20, 0)...); err != nil {
				return err
			}
			if _, done, err := unmatched.Test(); done || err != nil {
				return fmt.Errorf("a receive matched a collective's message: %v", err)
			}
			unmatched.Cancel()
			if _, err := first.Wait(ctx); err != nil || !slices.Equal(got, []int64{7, int64(previous)}) {
				return fmt.Errorf("got %v, %v", got, err)
			}
			return coll.Barrier(ctx, c)
		})
	}
}
