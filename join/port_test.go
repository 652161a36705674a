package join

import (
	"context"
	"errors"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/link"
)

// crowdedPort hangs up on that many callers before it admits any.
func crowdedPort(t *testing.T, hangUps int) (address string) {
	listener, err := link.Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := link.Server{
		Self:     server,
		SecretOf: func(link.Identity) (link.Secret, bool) { return link.Secret{Text: "secret"}, true },
		Admitted: func(conn net.Conn, _ link.Identity) {
			l := newLine(context.Background(), conn, "")
			defer l.close()
			l.swap(true, new(bool))
		},
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		for range hangUps {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			conn.Close()
		}
		s.Serve(listener)
	})
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
	})
	return listener.Addr().String() + "/secret"
}

func TestAClientDialsAgainAfterAHangUp(t *testing.T) {
	l, err := call(t.Context(), crowdedPort(t, 2), false, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	l.close()
}

func TestAClientGivesUpOnAPortThatAlwaysHangsUp(t *testing.T) {
	if _, err := call(t.Context(), crowdedPort(t, 1<<30), false, 100*time.Millisecond); !errors.Is(err, fault.ErrPeerGone) {
		t.Errorf("got %v", err)
	}
}

func TestAClientWhoseContextEndsAsItDialsSaysSo(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := call(ctx, crowdedPort(t, 0), false, time.Minute); !errors.Is(err, context.Canceled) || errors.Is(err, fault.ErrPeerGone) {
		t.Errorf("got %v", err)
	}
}

// A lateContext is past its deadline, but its timer has yet to fire.
type lateContext struct{ context.Context }

func (lateContext) Deadline() (time.Time, bool) { return time.Unix(1, 0), true }

func TestAClientWhoseDialNoticesTheDeadlineFirstSaysSo(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := call(lateContext{ctx}, crowdedPort(t, 0), false, time.Minute); !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, fault.ErrPeerGone) {
		t.Errorf("got %v", err)
	}
}
