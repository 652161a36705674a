package boot

import (
	"errors"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/testing/relay"
)

const inClear = " SHMCOMM_ENCRYPT=off"

func TestEncryptionHidesStartUp(t *testing.T) {
	for _, setting := range []string{"", inClear} {
		h, r := newHandJob(t, 3), relay.New(t, nil)
		far := "SHMCOMM_HOST=b SHMCOMM_ADDR=" + r.Before(h.address) + setting
		jobs := joined(t, h.start(0, setting), h.start(1, far), h.start(2, far))
		checkJob(t, jobs, 0, 1, 1)
		for _, marker := range []string{fmt.Sprint(jobs[0].ID), "Hello", "Layout"} {
			if r.Saw(marker) != (setting == inClear) {
				t.Errorf("with %q, %s showed: %v", setting, marker, r.Saw(marker))
			}
		}
	}
}

func TestRanksThatDisagreeOnEncryptionAreRefused(t *testing.T) {
	for h, label := range map[*handJob]string{newOneHostJob(t, 2): "", newHandJob(t, 2): "", newHandJob(t, 2): "b"} {
		for _, r := range []*pending{h.start(0, ""), h.start(1, "SHMCOMM_HOST="+label+inClear)} {
			wantText(t, r.failure(t), "disagree on encryption")
			wantText(t, r.err, "give every rank the same setting")
		}
	}
	l := newPMILauncher(t, 2)
	for _, r := range []*pending{l.start(t, 0, inClear), l.start(t, 1, "SHMCOMM_HOST=b")} {
		if err := r.failure(t); !errors.Is(err, link.ErrEncryption) {
			t.Errorf("under PMI: %v", err)
		}
	}
}

func TestAStrangerWithAnotherSettingFailsOnlyItself(t *testing.T) {
	h := newHandJob(t, 2)
	root := h.start(0, inClear)
	if err := h.start(1, "SHMCOMM_SECRET=that-of-another-job").failure(t); !errors.Is(err, link.ErrSecret) {
		t.Errorf("the stranger got %v", err)
	}
	checkJob(t, joined(t, root, h.start(1, "SHMCOMM_HOST=b"+inClear)), 0, 1)
}

func TestListenersKeepToThePorts(t *testing.T) {
	ports := job.Ports{First: 20000, Last: 20999} // below those that the kernel picks
	setting := fmt.Sprint(" SHMCOMM_PORTS=", ports)
	l := newPMILauncher(t, 3)
	for _, j := range joined(t, l.start(t, 0, setting), l.start(t, 1, setting), l.start(t, 2, "SHMCOMM_HOST=b"+setting)) {
		if !ports.Allows(portOf(j.Listener.Addr())) {
			t.Errorf("rank %d listens at %v", j.Rank, j.Listener.Addr())
		}
	}
}

func TestARangeWithNoFreePortIsNamed(t *testing.T) {
	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	ports := fmt.Sprintf("%d-%[1]d", portOf(taken.Addr()))
	setting := " SHMCOMM_PORTS=" + ports
	wantText(t, newPMILauncher(t, 2).start(t, 0, setting).failure(t), "cannot open the rendezvous: no port is free in "+ports)

	h := newHandJob(t, 2)
	for _, r := range []*pending{h.start(0, ""), h.start(1, "SHMCOMM_HOST=b"+setting)} {
		wantText(t, r.failure(t), "no port is free in "+ports)
	}
	wantText(t, newHandJob(t, 2).start(0, setting).failure(t), "names a port outside SHMCOMM_PORTS="+ports)
}

func TestRanksThatComeAfterADisagreementAreToldOfIt(t *testing.T) {
	forBothMeetings(t, 4, func(t *testing.T, h *handJob) {
		far := ""
		if h.address != "" {
			far = elsewhere
		}
		p := must(readPlan(variables(h.rankEnv(0, "")), inheritance{}))
		p.latecomerWait *= 1000 // so it ends only because all have been told
		root := startPlan(t.Context(), t, p)
		awaitLeader(t, h.rankEnv(0, ""))
		// Each starts only once the one before has failed.
		for rank, setting := range []string{far + inClear, far, ""} {
			wantText(t, h.start(rank+1, setting).failure(t), "disagree on encryption")
		}
		wantText(t, root.failure(t), "disagree on encryption")
	})
}

// awaitLeader returns once some rank leads the host of the rank that env describes.
func awaitLeader(t *testing.T, env string) {
	for name := standIn(t, env).hostName(); ; time.Sleep(time.Millisecond) {
		if conn, err := dialLocal(name); err == nil {
			conn.Close()
			return
		}
	}
}
