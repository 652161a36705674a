//go:build !portable

package link

import (
	"errors"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func TestTheWaitsFitInTheLinkTimeout(t *testing.T) {
	for limit := shortestLinkTimeout; limit < 2*longestLinkTimeout; limit += limit / 7 {
		// A caller that is a whole period late with a check is still in time.
		if total := probeEvery(limit) + patience(limit) + 4*CheckEvery(limit); total > limit {
			t.Errorf("a link timeout of %v takes %v", limit, total)
		}
		near, far := connect(t, limit) // the kernel takes the options
		near.Close()
		far.Close()
	}
}

func TestSilenceIsMeasuredFromTheKernelsCounts(t *testing.T) {
	type info = unix.TCPInfo
	sent := info{Unacked: 1, Snd_wnd: 1}
	refused := info{Unacked: 1, Last_data_sent: 900, Last_ack_recv: 900}
	resent := info{Unacked: 1, Last_data_sent: 100, Last_ack_recv: 900}
	for name, c := range map[string]struct {
		eachSecond []info
		want       time.Duration
	}{
		"idle":                        {[]info{{}, {}, {}}, 0},
		"data unanswered":             {[]info{{}, sent, sent, sent}, 2 * time.Second},
		"probes unanswered":           {[]info{{Probes: 1}, {Probes: 2}}, time.Second},
		"busy and answered":           {[]info{sent, {Unacked: 1, Snd_wnd: 1, Segs_in: 1}}, 0},
		"probes answered":             {[]info{{Probes: 1}, {Segs_in: 1}, {Probes: 1, Segs_in: 1}}, 0},
		"data refused":                {[]info{refused, refused}, 0},
		"refused and then unanswered": {[]info{refused, resent, resent}, time.Second},
	} {
		var s silence
		var got time.Duration
		for i, info := range c.eachSecond {
			got = s.measure(&info, time.Unix(int64(i), 0))
		}
		if got != c.want {
			t.Errorf("%s: silent for %v, want %v", name, got, c.want)
		}
	}
}

// Neither end reads, as if both ranks were stopped.
func TestAFullWindowIsNotSilence(t *testing.T) {
	t.Parallel()
	for name, bothWays := range map[string]bool{"one way": false, "both ways": true} {
		t.Run(name, func(t *testing.T) {
			if !bothWays {
				jobtest.SkipUnlessThorough(t)
			}
			t.Parallel()
			p := newTestPoller(t)
			near, far := connect(t, shortestLinkTimeout)
			a, b := add(t, p, near), add(t, p, far)
			body := make([]byte, MaxBody)
			frames := 0
			stop := time.Duration(jobtest.Rounds(3, 20)) * time.Second // beyond the patience
			for end := time.Now().Add(stop); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
				for a.TryWrite([]byte{1}, body) {
					frames++
				}
				for bothWays && b.TryWrite([]byte{1}, body) {
				}
				if len(p.Silent(shortestLinkTimeout)) > 0 {
					t.Fatal("a peer that answers was called silent")
				}
			}
			for range frames - 1 { // the last waits for Flush
				if _, _, err := readFrame(b); err != nil {
					t.Fatal(err)
				}
			}
			if err := a.writeErr.Load(); err != nil {
				t.Fatal(*err)
			}
		})
	}
}

// A socket filter that drops everything cuts the link one way, and needs no privilege.
func TestAPeerThatIsNotHeardIsSilent(t *testing.T) {
	t.Parallel()
	p := newTestPoller(t)
	near, far := connect(t, shortestLinkTimeout)
	defer far.Close()
	dropAll := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
	must(0, withDescriptor(near, func(fd int) error {
		return unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &dropAll)
	}))
	s := must(p.Add(near, nil))
	p.Release(near)
	s.TryWrite([]byte{1}, nil)
	until(t, "silence", func() bool { return len(p.Silent(shortestLinkTimeout)) == 1 })
	s.Close()
	far.SetDeadline(time.Now().Add(hangLimit))
	var err error
	for err == nil {
		_, err = far.Read(make([]byte, 64))
	}
	if !errors.Is(err, syscall.ECONNRESET) && !errors.Is(err, syscall.ETIMEDOUT) {
		t.Errorf("the peer read %v", err)
	}
}
