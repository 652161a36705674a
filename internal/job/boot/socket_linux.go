package boot

import (
	"errors"
	"net"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/sys"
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

// peerPID is the process that made the socket's other end, or 0 if unknown.
func peerPID(socket *os.File) int {
	pid, _, _ := sys.PeerOf(socket)
	return pid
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
	first := make([]byte, 1)
	_, length, flags, _, err := conn.(*net.UnixConn).ReadMsgUnix(first, rights)
	if err != nil {
		return nil, err
	}
	if length == 0 && flags&unix.MSG_CTRUNC == 0 {
		return nil, noteInstead{first}
	}
	var fds []int
	if messages, _ := unix.ParseSocketControlMessage(rights[:length]); len(messages) > 0 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	if len(fds) != n {
		for _, fd := range fds {
			unix.Close(fd)
		}
		return nil, errors.New("its descriptors did not come: this process may have too many open files")
	}
	var files []*os.File
	for _, fd := range fds {
		files = append(files, os.NewFile(uintptr(fd), "shmcomm"))
	}
	return files, nil
}
