// Package local makes abstract unix sockets: names that processes of one host
// can meet at, which vanish with their owner and leave no file. They need Linux.
package local

import (
	"context"
	"fmt"
	"net"
	"os"
	"runtime"
	"syscall"

	"github.com/shmcomm/shmcomm/internal/handshake"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Listen takes a name, which starts with "@".
func Listen(name string) (net.Listener, error) {
	if runtime.GOOS != "linux" {
		return nil, sys.ErrUnsupported
	}
	return net.Listen("unix", name)
}

// Dial connects to the process that holds a name.
func Dial(ctx context.Context, name string) (net.Conn, error) {
	if runtime.GOOS != "linux" {
		return nil, sys.ErrUnsupported
	}
	return new(net.Dialer).DialContext(ctx, "unix", name)
}

// CheckSameUser stands in for the permissions that abstract sockets lack.
func CheckSameUser(conn net.Conn) error {
	_, uid, err := sys.PeerOf(conn.(syscall.Conn))
	if err == nil && uid != os.Geteuid() {
		return fmt.Errorf("%w: it belongs to user %d", handshake.ErrStranger, uid)
	}
	return err
}
