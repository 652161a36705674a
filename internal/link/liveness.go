package link

import (
	"fmt"
	"net"
	"time"
)

// A link has failed when the peer's kernel stops answering. That kernel answers
// even for a process that only computes, or is stopped with its receive buffer
// full, so neither is taken for dead.
//
// There is always soon something to answer: data, a keepalive probe on an idle
// link, or a window probe while the peer's buffer is full. The link timeout
// therefore has to cover
//
//	probeEvery       until something is sent
//	patience         for an answer
//	2 × CheckEvery   for Poller.Silent to see the wait begin and end
//
// Until a connection joins a Poller, TCP_USER_TIMEOUT does Silent's job. It
// cannot do so afterwards, since it also ends a connection whose window stays
// shut although every probe is answered.

// The kernel times keepalive probes in whole seconds, and only so many of them.
// A shorter link timeout than this may be overrun.
const (
	shortestLinkTimeout = 4 * time.Second
	longestLinkTimeout  = 48 * time.Hour
)

// patience is how long data or a probe may go unanswered.
func patience(linkTimeout time.Duration) time.Duration {
	return min(max(linkTimeout, shortestLinkTimeout), longestLinkTimeout) / 2
}

// probeEvery is how long a link may go without anything for the peer to answer.
func probeEvery(linkTimeout time.Duration) time.Duration {
	return wholeSeconds(patience(linkTimeout) / 3)
}

func wholeSeconds(d time.Duration) time.Duration { return max(d.Truncate(time.Second), time.Second) }

// CheckEvery is how often to call Poller.Silent. It is at most a second.
func CheckEvery(linkTimeout time.Duration) time.Duration {
	return min(patience(linkTimeout)/8, time.Second)
}

// Tune sets up the probes by which a link that goes silent is noticed within linkTimeout.
func Tune(conn net.Conn, linkTimeout time.Duration) error {
	c, ok := beneath(conn).(*net.TCPConn)
	if !ok {
		return fmt.Errorf("cannot tune a %T as a TCP connection", conn)
	}
	// An unanswered keepalive probe is repeated until the patience is used up.
	limit, idle := patience(linkTimeout), probeEvery(linkTimeout)
	interval := wholeSeconds(limit / 15)
	err := c.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: idle, Interval: interval, Count: int(limit / interval)})
	if err != nil {
		return err
	}
	limitBackoff(c, idle)
	return setUserTimeout(c, limit)
}
