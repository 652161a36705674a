package join

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/link"
)

// socketFor names an abstract socket, which needs no daemon and leaves no file.
func socketFor(name string) string {
	return fmt.Sprintf("@shmcomm-name-%d-%x", os.Geteuid(), sha256.Sum256([]byte(name)))
}

func listenByName(name string) (net.Listener, error) {
	listener, err := link.ListenLocal(socketFor(name))
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fault.New(fault.ErrInvalid, "another port is published as %q", name)
	}
	return listener, err
}

// answerLookups tells this user's callers the address, until listener is closed.
// One short line into a new socket never blocks, so no caller holds up another.
func answerLookups(listener net.Listener, address string) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(retryEvery) // a descriptor may come free
			continue
		}
		if link.CheckSameUser(conn) == nil {
			fmt.Fprintln(conn, address)
		}
		conn.Close()
	}
}

// Lookup returns the address of the port that is published under name on this
// host. If there is none yet it waits, until the context ends. Only the rank
// that will be the root of [Connect] need call it.
func Lookup(ctx context.Context, name string) (string, error) {
	var refusal error
	for {
		address, err := ask(ctx, name)
		if err == nil {
			return address, nil
		}
		if errors.Is(err, errors.ErrUnsupported) {
			return "", fmt.Errorf("join.Lookup: %w", err)
		}
		if errors.Is(err, link.ErrStranger) {
			refusal = err
		}
		if !pause(ctx) {
			break
		}
	}
	if refusal != nil {
		return "", fmt.Errorf("join.Lookup: the port that is published as %q was refused: %w; %w", name, refusal, ctx.Err())
	}
	return "", fmt.Errorf("join.Lookup: no port is published as %q: %w", name, ctx.Err())
}

func ask(ctx context.Context, name string) (string, error) {
	conn, err := link.DialLocal(ctx, socketFor(name))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := link.CheckSameUser(conn); err != nil {
		return "", err
	}
	address, err := bufio.NewReader(conn).ReadString('\n')
	return strings.TrimSpace(address), err
}
