package sys

import (
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// CheckSocketName explains what the kernel would only call an invalid argument.
func CheckSocketName(name string) error {
	if limit := len(unix.RawSockaddrUnix{}.Path) - 1; len(name) > limit {
		return fmt.Errorf("the name has %d bytes, and a unix socket's may have %d", len(name), limit)
	}
	return nil
}

// SendFiles passes files over a unix socket, with one byte.
func SendFiles(conn *net.UnixConn, mark byte, files ...*os.File) error {
	var fds []int
	for _, f := range files {
		fds = append(fds, int(f.Fd()))
	}
	_, _, err := conn.WriteMsgUnix([]byte{mark}, unix.UnixRights(fds...), nil)
	return err
}

// ReceiveFiles reads one byte, and returns exactly n files that came with it, or
// none if it came alone. Children will not inherit them.
func ReceiveFiles(conn *net.UnixConn, n int) (mark byte, files []*os.File, _ error) {
	const fdSize = 4
	rights, first := make([]byte, unix.CmsgSpace(n*fdSize)), make([]byte, 1)
	_, length, flags, _, err := conn.ReadMsgUnix(first, rights)
	if err != nil || length == 0 && flags&unix.MSG_CTRUNC == 0 {
		return first[0], nil, err
	}
	var fds []int
	if messages, _ := unix.ParseSocketControlMessage(rights[:length]); len(messages) > 0 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	if len(fds) != n {
		for _, fd := range fds {
			unix.Close(fd)
		}
		return first[0], nil, errors.New("its descriptors did not come: this process may have too many open files")
	}
	for _, fd := range fds {
		files = append(files, os.NewFile(uintptr(fd), "shmcomm"))
	}
	return first[0], files, nil
}

var nudge = []byte{0}

// Nudge sends a byte if a socket has room for it. If not, its peer has bytes to wake it already, or has gone.
func Nudge(socket syscall.RawConn) {
	_ = socket.Control(func(fd uintptr) { _ = unix.Send(int(fd), nudge, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL) })
}
