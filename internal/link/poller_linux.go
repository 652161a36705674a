//go:build !portable

package link

import (
	"io"
	"net"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// A Poller says which streams have something to do. Add, Ready, Silent and the
// streams' Close are for one goroutine at a time. Release, Wait and Interrupt
// may be called from any.
type Poller struct {
	epoll   int
	alarm   alarm
	sockets map[int32]*rawSocket // by descriptor
	events  [64]unix.EpollEvent
	ready   []*Stream
}

// NewPoller returns a poller with no streams.
func NewPoller() (*Poller, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	event, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		unix.Close(epoll)
		return nil, os.NewSyscallError("eventfd", err)
	}
	p := &Poller{epoll: epoll, alarm: alarm{event: event}, sockets: map[int32]*rawSocket{}}
	if err := p.control(unix.EPOLL_CTL_ADD, event, unix.EPOLLIN); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Poller) control(op, fd int, events uint32) error {
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(p.epoll, op, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)}))
}

// Add makes a stream of a TCP connection, which takes one more descriptor.
// Whether or not it succeeds, the caller may still write to conn ahead of the
// stream's first frame, and must then pass it to Release.
func (p *Poller) Add(conn net.Conn, owner any) (*Stream, error) {
	if err := setUserTimeout(beneath(conn), 0); err != nil {
		return nil, err
	}
	// Keeping only a duplicate takes the socket out of the runtime's own poller.
	var fd int
	err := withDescriptor(beneath(conn).(*net.TCPConn), func(original int) (err error) {
		fd, err = unix.FcntlInt(uintptr(original), unix.F_DUPFD_CLOEXEC, 0)
		return os.NewSyscallError("dup", err)
	})
	if err != nil {
		return nil, err
	}
	if err := p.control(unix.EPOLL_CTL_ADD, fd, unix.EPOLLIN); err != nil {
		unix.Close(fd)
		return nil, err
	}
	here, there := uint64(conn.LocalAddr().(*net.TCPAddr).Port), uint64(conn.RemoteAddr().(*net.TCPAddr).Port)
	s := &rawSocket{poller: p, fd: fd, outward: here<<16 | there, inward: there<<16 | here}
	s.stream = newStream(conn, s, owner)
	p.sockets[int32(fd)] = s
	return s.stream, nil
}

// Release is conn.Close for a connection that may have been passed to Add: a
// stream that was made of it stays open.
func (p *Poller) Release(conn net.Conn) { conn.Close() }

// Ready returns, without waiting, streams that can be read or flushed. The
// slice is valid until the next call.
func (p *Poller) Ready() []*Stream {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.epoll), uintptr(unsafe.Pointer(&p.events)), uintptr(len(p.events)), 0, 0, 0)
	p.ready = p.ready[:0]
	if errno == 0 {
		for _, event := range p.events[:n] {
			if s := p.sockets[event.Fd]; s != nil {
				p.ready = append(p.ready, s.stream)
			}
		}
	}
	p.ready = p.alarm.addBuffered(p.ready)
	return p.ready
}

// Wait sleeps until a stream may be ready, or for at most limit. It may return early.
func (p *Poller) Wait(limit time.Duration) {
	timeout := milliseconds(min(max(limit, 0), sys.LongestSleep))
	p.alarm.change(func() { p.alarm.waiters++ })
	defer p.alarm.change(func() { p.alarm.waiters-- })
	var event unix.EpollEvent
	unix.Syscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.epoll), uintptr(unsafe.Pointer(&event)), 1, uintptr(timeout), 0, 0)
}

// Interrupt ends every present and future Wait.
func (p *Poller) Interrupt() { p.alarm.change(func() { p.alarm.interrupted = true }) }

// Close frees the poller, once its streams are closed and nothing waits.
func (p *Poller) Close() {
	unix.Close(p.alarm.event)
	unix.Close(p.epoll)
}

// A rawSocket makes its system calls without telling the scheduler, as none can block.
type rawSocket struct {
	poller   *Poller
	stream   *Stream
	fd       int
	silence  silence // only Silent uses it
	buffered bool    // only the reading half uses it
	// These name its two directions to the race detector, which does not see raw system calls.
	outward, inward uint64
}

func (s *rawSocket) read(p []byte) (int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(s.fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), 0, 0, 0)
	if errno == 0 && n == 0 {
		return 0, io.EOF
	}
	if errno == 0 {
		sys.RaceReceive(s.inward)
	}
	return outcome(n, errno)
}

func (s *rawSocket) write(first, second []byte) (int, error) {
	sys.RaceSend(s.outward)
	if len(second) == 0 {
		n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(s.fd), uintptr(unsafe.Pointer(&first[0])), uintptr(len(first)), unix.MSG_NOSIGNAL, 0, 0)
		return outcome(n, errno)
	}
	parts := [2]unix.Iovec{{Base: &first[0]}, {Base: &second[0]}}
	parts[0].SetLen(len(first))
	parts[1].SetLen(len(second))
	message := unix.Msghdr{Iov: &parts[0], Iovlen: 2}
	n, _, errno := unix.RawSyscall(unix.SYS_SENDMSG, uintptr(s.fd), uintptr(unsafe.Pointer(&message)), unix.MSG_NOSIGNAL)
	return outcome(n, errno)
}

func outcome(n uintptr, errno syscall.Errno) (int, error) {
	switch errno {
	case 0:
		return int(n), nil
	case unix.EAGAIN, unix.EINTR:
		return 0, nil
	}
	return 0, errno
}

func (s *rawSocket) wantRoom(want bool) {
	events := uint32(unix.EPOLLIN)
	if want {
		events |= unix.EPOLLOUT
	}
	_ = s.poller.control(unix.EPOLL_CTL_MOD, s.fd, events) // changing a registered socket cannot fail
}

func (s *rawSocket) close() {
	s.setBuffered(false)
	// A child between fork and exec holds the socket too, so closing is not enough.
	_ = s.poller.control(unix.EPOLL_CTL_DEL, s.fd, 0)
	delete(s.poller.sockets, int32(s.fd))
	unix.Close(s.fd)
}
