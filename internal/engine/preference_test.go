package engine

import (
	"fmt"
	"reflect"
	"testing"
)

func (r testRank) preference(data []byte, to int) (flag uint32) {
	r.locked(func(e *Engine) { flag = e.preferenceLocked(r.members[to], data) })
	return flag
}

// foundFar reports whether trials have shown a neighbor to be far, as they may on any machine.
func (r testRank) foundFar(to int) bool {
	const far = 2
	for _, class := range reflect.ValueOf(&r.members[to].neighbor.Out.Copier).Elem().FieldByName("classes").Seq2() {
		if class.FieldByName("verdict").Uint() == far {
			return true
		}
	}
	return false
}

// An offer goes the far way when a trial is due, so that its chunks make one.
func TestOffersAreNearAgainAfterTheTrialThatWasDue(t *testing.T) {
	data := make([]byte, 300_001)
	for _, count := range []int{2, 8, 9, 16} {
		t.Run(fmt.Sprint(count, " ranks"), func(t *testing.T) {
			ranks := startSteppedRanks(t, count)
			for range 5000 { // enough that one is due
				ranks[0].preference(data, 1)
			}
			for range 8 {
				exchangeInSteps(t, ranks, len(data), stepByMover)
				if ranks[0].preference(data, 1) == nearChunks || ranks[0].foundFar(1) {
					return
				}
			}
			t.Error("every offer is a far one, though no trial has said so")
		})
	}
}

func TestAHugeOfferIsNotTakenForAFarOne(t *testing.T) {
	if flag := startSteppedRanks(t, 2)[0].preference(make([]byte, 16<<20), 1); flag != nearChunks {
		t.Errorf("before any trial, the preference is %d", flag)
	}
}
