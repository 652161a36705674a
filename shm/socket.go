package shm

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// The unix sockets through which two ends meet.

var errNoName = errors.New("the name is empty")

func checkName(name string) error {
	if name == "" || name == "@" {
		return errNoName
	}
	return sys.CheckSocketName(name)
}

// dialUnix waits while the listener's queue in the kernel is full. It must poll:
// only a call that holds a thread is told when there is room.
func dialUnix(ctx context.Context, name string) (*net.UnixConn, error) {
	const longestPause = 100 * time.Millisecond
	if err := checkName(name); err != nil {
		return nil, err
	}
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		socket, err := new(net.Dialer).DialContext(ctx, "unix", name)
		if err == nil {
			return socket.(*net.UnixConn), nil
		}
		if !errors.Is(err, syscall.EAGAIN) {
			return nil, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// listenUnix also returns a function that removes the socket's path, if that is still the
// socket's. Call it before closing the socket, after which another file may get its inode.
func listenUnix(name string) (_ *net.UnixListener, unlink func(), _ error) {
	if err := checkName(name); err != nil {
		return nil, nil, err
	}
	address := &net.UnixAddr{Net: "unix", Name: name}
	if name[0] == '@' || name[0] == 0 {
		socket, err := net.ListenUnix("unix", address)
		return socket, func() {}, err
	}

	// A path looks stale between another call's bind and its listen, and may stop being so
	// after the look. So only the holder of a lock replaces one.
	unlock, err := sys.TryLockPath(name + lockSuffix)
	if errors.Is(err, sys.ErrLocked) {
		return nil, nil, os.NewSyscallError("bind", syscall.EADDRINUSE)
	}
	if err == nil { // otherwise bind says better what is wrong with the path
		defer unlock()
		if isStale(name) {
			os.Remove(name)
		}
	}
	socket, err := net.ListenUnix("unix", address)
	if err != nil {
		return nil, nil, err
	}
	socket.SetUnlinkOnClose(false)
	return socket, remover(name), nil
}

const lockSuffix = ".shm-lock"

// isStale reports whether a path is that of a socket at which nothing listens.
func isStale(path string) bool {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return false
	}
	probe, err := net.Dial("unix", path)
	if err == nil {
		probe.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

// remover returns a function that removes the file that is at path now, and no other.
func remover(path string) func() {
	if dir, err := os.Getwd(); err == nil && !filepath.IsAbs(path) {
		path = dir + "/" + path // cleaning it would misread a ".." after a symbolic link
	}
	own, ownErr := os.Lstat(path)
	return sync.OnceFunc(func() {
		if found, err := os.Lstat(path); errors.Join(ownErr, err) == nil && os.SameFile(own, found) {
			os.Remove(path)
		}
	})
}
