package boot

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/handshake"
)

// claimSocket hides an inherited socket from children. It returns nil if the
// number names anything else, such as a descriptor that Go itself has opened
// since a wrapper closed the launcher's.
func claimSocket(number string) *os.File {
	fd, err := strconv.Atoi(number)
	if err != nil {
		return nil
	}
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	if err != nil || flags&unix.FD_CLOEXEC != 0 {
		return nil
	}
	if _, err := unix.Getpeername(fd); err != nil {
		return nil
	}
	unix.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), "launcher")
}

func listenLocal(name string) (net.Listener, error) { return net.Listen("unix", name) }

func peerOf(conn syscall.Conn) (peer *unix.Ucred, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	closed := raw.Control(func(fd uintptr) {
		peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	return peer, cmp.Or(closed, err)
}

// peerPID is the process that made the socket's other end, or 0 if unknown.
func peerPID(socket *os.File) int {
	peer, err := peerOf(socket)
	if err != nil {
		return 0
	}
	return int(peer.Pid)
}

// checkSameUser stands in for the permissions that abstract sockets lack.
func checkSameUser(conn net.Conn) error {
	peer, err := peerOf(conn.(*net.UnixConn))
	if err == nil && int(peer.Uid) != os.Geteuid() {
		return fmt.Errorf("%w: it belongs to user %d", handshake.ErrStranger, peer.Uid)
	}
	return err
}

func sendFiles(conn net.Conn, files ...*os.File) error {
	var fds []int
	for _, f := range files {
		fds = append(fds, int(f.Fd()))
	}
	_, _, err := conn.(*net.UnixConn).WriteMsgUnix([]byte{0}, unix.UnixRights(fds...), nil)
	return err
}

// receiveFiles returns exactly n files, which children will not inherit.
func receiveFiles(conn net.Conn, n int) ([]*os.File, error) {
	const fdSize = 4
	rights := make([]byte, unix.CmsgSpace(n*fdSize))
	_, length, _, _, err := conn.(*net.UnixConn).ReadMsgUnix(make([]byte, 1), rights)
	if err != nil {
		return nil, err
	}
	var fds []int
	if messages, _ := unix.ParseSocketControlMessage(rights[:length]); len(messages) > 0 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	if len(fds) != n {
		for _, fd := range fds {
			unix.Close(fd)
		}
		return nil, errors.New("no descriptors came: the sender failed, or this process has too many open files")
	}
	var files []*os.File
	for _, fd := range fds {
		files = append(files, os.NewFile(uintptr(fd), "shmcomm"))
	}
	return files, nil
}
