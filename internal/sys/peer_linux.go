package sys

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// PeerOf returns the process that made a unix socket's other end, and its user.
// That is [UnknownUser] if the kernel's answer could stand for several.
func PeerOf(conn syscall.Conn) (pid, uid int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, 0, err
	}
	closed := raw.Control(func(fd uintptr) { pid, uid, err = peerOf(int(fd)) })
	return pid, uid, errors.Join(closed, err)
}

func peerOf(socket int) (pid, uid int, _ error) {
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, UnknownUser, err
	}
	pid, uid = int(peer.Pid), int(peer.Uid)
	if overflow, inUse := overflowUser(); !inUse || uid != overflow {
		return pid, uid, nil
	}
	switch err := proveOwnPeer(socket, pid); {
	case err == nil:
		return pid, uid, nil
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE), errors.Is(err, unix.ENOMEM):
		return pid, UnknownUser, err // a shortage says nothing about the peer
	}
	return pid, UnknownUser, nil
}

// overflowUser is the id that the kernel reports for every user whom this
// process's user namespace does not map, and whether there may be any such.
var overflowUser = sync.OnceValues(func() (uid int, inUse bool) {
	uid, err := strconv.Atoi(readFile(os.DirFS("/"), "/proc/sys/kernel/overflowuid"))
	if err != nil {
		return 65534, true
	}
	mapped, err := os.ReadFile("/proc/self/uid_map")
	if errors.Is(err, fs.ErrNotExist) { // a kernel without user namespaces
		return uid, false
	}
	return uid, !slices.Equal(strings.Fields(string(mapped)), []string{"0", "0", "4294967295"})
})

// proveOwnPeer succeeds if the socket's peer is a process of this user, in this user
// namespace. It tries two things that the kernel allows by the true ids. Either alone
// is too weak: a stranger can take signals by running a setuid program, and can
// leave its pid to one of our processes by exiting.
func proveOwnPeer(socket, pid int) error {
	pidfd, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_PEERPIDFD)
	if err != nil {
		return err
	}
	defer unix.Close(pidfd)
	own, ownErr := os.Stat("/proc/self/ns/user")
	other, err := os.Stat(fmt.Sprintf("/proc/%d/ns/user", pid))
	if err := errors.Join(ownErr, err); err != nil {
		return err
	}
	if !os.SameFile(own, other) {
		return ErrUnknownUser
	}
	// Signal 0 sends nothing. It comes last, to show that the pid was still the peer's.
	return unix.PidfdSendSignal(pidfd, 0, nil, 0)
}
