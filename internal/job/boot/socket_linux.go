package boot

import (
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
