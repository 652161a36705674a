package join_test

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
	"github.com/shmcomm/shmcomm/join"
)

// callAndFallSilent is a client whose host stops answering just as the server accepts it.
func callAndFallSilent(t *testing.T, address string) error {
	hostPort, secret, _ := strings.Cut(address, "/")
	conn, err := (&net.Dialer{KeepAlive: -1}).Dial("tcp", hostPort)
	if err != nil {
		return err
	}
	t.Cleanup(func() { conn.Close() })
	session, err := link.Introduce(conn, link.Secret{Text: secret, Encrypt: true}, link.Identity{Rank: 1}, link.Identity{Rank: 0})
	if err != nil {
		return err
	}
	if _, err := session.Read(make([]byte, 1)); err != nil {
		return err
	}
	raw, err := conn.(*net.TCPConn).SyscallConn()
	if err == nil {
		dropAll := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
		raw.Control(func(fd uintptr) {
			err = unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &dropAll)
		})
	}
	return err
}

func TestAServerPassesOverAClientWhoseHostFallsSilent(t *testing.T) {
	hurry := func(c *collective.Config) { c.LinkTimeout = 4 * time.Second }
	job := conformance.Job{Layout: "A", Options: []inprocess.Option{hurry}}
	clients := func(address string) {
		job.Test(t, func(ctx context.Context, c *comm.Comm) error {
			if err := callAndFallSilent(t, address); err != nil {
				return err
			}
			_, err := join.Connect(ctx, c, address, 0)
			return err
		})
	}
	job.Test(t, func(ctx context.Context, c *comm.Comm) error {
		return acceptFrom(ctx, c, clients, func(*join.Port, *join.Bridge) error { return nil })
	})
}
