package link

import (
	"context"
	"fmt"
	"net"
	"os"
	"runtime"
	"syscall"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// An abstract unix socket is a name at which the processes of one host can meet.
// It vanishes with its owner and leaves no file. It needs Linux.

// ListenLocal takes a name, which starts with "@".
func ListenLocal(name string) (net.Listener, error) {
	if runtime.GOOS != "linux" {
		return nil, sys.ErrUnsupported
	}
	return net.Listen("unix", name)
}

// DialLocal connects to the process that holds a name.
func DialLocal(ctx context.Context, name string) (net.Conn, error) {
	if runtime.GOOS != "linux" {
		return nil, sys.ErrUnsupported
	}
	return new(net.Dialer).DialContext(ctx, "unix", name)
}

// CheckSameUser stands in for the permissions that abstract sockets lack.
func CheckSameUser(conn net.Conn) error {
	_, uid, err := sys.PeerOf(conn.(syscall.Conn))
	if err == nil && uid != os.Geteuid() {
		return fmt.Errorf("%w: it belongs to user %d", ErrStranger, uid)
	}
	return err
}
