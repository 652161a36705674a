package boot

import (
	"context"
	"errors"
	"time"
)

// latecomerWait is how long a failed start-up stays open for ranks that have yet
// to call. One that comes later still cannot tell that from a job that has not begun.
const latecomerWait = 5 * time.Second

// noteMet records a rank that will hear of a failure with no further call of its own.
func (j *joiner) noteMet(rank int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if rank < 0 || rank >= j.size || j.met[rank] {
		return
	}
	j.met[rank] = true
	if len(j.met) == j.size {
		close(j.metAll)
	}
}

// awaitLatecomers keeps the meeting of the whole job open, if this rank chairs it,
// so that the other ranks learn of the failure and do not wait out the join timeout.
// A PMI launcher ends them itself.
func (j *joiner) awaitLatecomers(ctx context.Context, failure error) {
	m := j.world
	if j.oneHost {
		m = j.host
	}
	if m == nil || j.pmi != nil || errors.Is(failure, errLauncherGone) {
		return
	}
	if j.host == nil {
		closeAll(j.hostNames) // nobody answers there, so let this host's ranks call the rendezvous
	}
	m.mu.Lock()
	wait := min(j.latecomerWait, time.Until(m.deadline))
	m.mu.Unlock()
	select {
	case <-j.metAll:
	case <-time.After(wait):
	case <-ctx.Done():
	}
}
