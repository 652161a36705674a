//go:build !portable

package link

import (
	"time"

	"golang.org/x/sys/unix"
)

// Silent returns the streams whose peers have left data or probes unanswered
// for too long, as liveness.go explains. It returns them until they are closed.
// Call it about every CheckEvery(linkTimeout); calling it late only delays the result.
func (p *Poller) Silent(linkTimeout time.Duration) (silent []*Stream) {
	now := time.Now()
	for _, s := range p.sockets {
		info, err := unix.GetsockoptTCPInfo(s.fd, unix.IPPROTO_TCP, unix.TCP_INFO)
		if err == nil && s.silence.measure(info, now) >= patience(linkTimeout) {
			// Make Close reset the connection, so that the peer learns of it
			// even if only the packets that it sends are being lost.
			_ = unix.SetsockoptLinger(s.fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
			silent = append(silent, s.stream)
		}
	}
	return silent
}

// A silence is a time in which a socket is owed an answer and receives nothing.
// It rests on the kernel's count of segments, which goes on while this process
// is stopped.
type silence struct {
	since    time.Time // when it was first seen; zero if no answer is owed
	segments uint32    // how many the socket had received by then
}

// measure returns how long the silence has lasted at least.
func (s *silence) measure(info *unix.TCPInfo, now time.Time) time.Duration {
	if !awaitsAnswer(info) {
		*s = silence{}
		return 0
	}
	if s.since.IsZero() || info.Segs_in != s.segments {
		*s = silence{since: now, segments: info.Segs_in}
	}
	return now.Sub(s.since)
}

func awaitsAnswer(info *unix.TCPInfo) bool {
	// A peer that is short of memory drops data and shuts its window. That data
	// stays unacknowledged, and is sent again in place of a probe. The two
	// times are milliseconds ago.
	refused := info.Snd_wnd == 0 && info.Last_ack_recv <= info.Last_data_sent
	return info.Probes > 0 || info.Unacked > 0 && !refused
}
