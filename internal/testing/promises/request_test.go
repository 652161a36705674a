package promises

import (
	"errors"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
)

func TestWaitAnyReturnsARequestOfANilCommunicatorOnce(t *testing.T) {
	requests := []comm.Request{comm.Isend(nil, []int{1}, 0, 0), comm.Irecv(nil, []int{0}, 0, 0)}
	seen := map[int]bool{}
	for range requests {
		i, _, err := comm.WaitAny(t.Context(), requests...)
		if i < 0 || seen[i] || !errors.Is(err, comm.ErrInvalid) {
			t.Fatalf("WaitAny = %d, %v, having returned %v", i, err, seen)
		}
		seen[i] = true
	}
	if i, _, err := comm.WaitAny(t.Context(), requests...); i != -1 || err != nil {
		t.Errorf("WaitAny of spent requests = %d, %v", i, err)
	}
}
