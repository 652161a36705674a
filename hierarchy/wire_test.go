package hierarchy_test

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
)

// A meter counts the bytes that arrive at each host, by putting a relay in
// every connection between ranks.
type meter struct {
	t        *testing.T
	layout   string
	received [3]atomic.Int64 // by hosts A, B and C

	listeners []net.Listener
	relays    sync.WaitGroup
}

// intercept points one rank's addresses for its peers at relays.
func (m *meter) intercept(config *collective.Config) {
	dialler, real := config.Rank, config.Address
	config.Address = make([]string, len(real))
	for peer, address := range real {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			m.t.Fatal(err)
		}
		m.listeners, config.Address[peer] = append(m.listeners, l), l.Addr().String()
		m.relays.Go(func() {
			for near, err := l.Accept(); err == nil; near, err = l.Accept() {
				m.relays.Go(func() { m.relay(near, address, dialler, peer) })
			}
		})
	}
}

func (m *meter) relay(near net.Conn, address string, dialler, peer int) {
	defer near.Close()
	far, err := net.Dial("tcp", address)
	if err != nil {
		return // the peer has left
	}
	defer far.Close()
	pass := func(dst, src net.Conn, receiver int) {
		n, _ := io.Copy(dst, src) // the ranks report any loss
		m.received[m.layout[receiver]-'A'].Add(n)
		_ = dst.(*net.TCPConn).CloseWrite()
	}
	var back sync.WaitGroup
	back.Go(func() { pass(near, far, dialler) })
	pass(far, near, peer)
	back.Wait()
}

// n is large enough to dwarf the handshakes, and to take several segments.
const n = 2 << 20

// traffic returns what each host receives in a job of one call on n bytes, in units of n.
func traffic(t *testing.T, layout, forced string, kind conformance.Kind, root int) (perHost []float64) {
	m := &meter{t: t, layout: layout}
	job := conformance.Job{Layout: layout, Forced: forced, Sizes: engine.DefaultSizes, Options: []inprocess.Option{m.intercept}}
	var finished sync.WaitGroup
	finished.Add(len(layout))
	job.Test(t, func(ctx context.Context, c *comm.Comm) error {
		defer finished.Wait() // a relay, unlike a rank that has left, never refuses a connection
		defer finished.Done()
		return conformance.Run(ctx, c, conformance.Trial{Kind: kind, Operand: conformance.AnyOrder, Count: n / 8, Root: root})
	})
	var err error
	for _, l := range m.listeners {
		err = errors.Join(err, l.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	m.relays.Wait()
	for host := range m.received {
		if strings.ContainsRune(layout, 'A'+rune(host)) {
			perHost = append(perHost, float64(m.received[host].Load())/n)
		}
	}
	return perHost
}

func TestBytesOnTheWire(t *testing.T) {
	for _, test := range []struct {
		layout, forced string
		kind           conformance.Kind
		root           int
		want           []float64
	}{
		{"AAAABBBB", "", conformance.TwoLevelAllreduce, 0, []float64{1, 1}},
		{"ABABABAB", "", conformance.Allreduce, 0, []float64{1, 1}},
		{"AABBCC", "", conformance.TwoLevelBcast, 3, []float64{1, 0, 1}},
		{"ABCABC", "", conformance.Bcast, 3, []float64{0, 1, 1}},
		{"AABB", "", conformance.Reduce, 1, []float64{1, 0}},
		// One level, for contrast: each step of this ring crosses the network.
		{"ABAB", "flat,ring", conformance.Allreduce, 0, []float64{3, 3}},
	} {
		got := traffic(t, test.layout, test.forced, test.kind, test.root)
		t.Logf("%v on %s: hosts received %.4f × n", test.kind, test.layout, got)
		for host, want := range test.want {
			if got[host] < want || got[host] > want+0.02 {
				t.Errorf("%v on %s: host %c received %.4f × n, want %v", test.kind, test.layout, 'A'+host, got[host], want)
			}
		}
	}
}
