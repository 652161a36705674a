package hierarchy_test

import (
	"context"
	"errors"
	"io"
	"net"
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
	links    [3]atomic.Int64 // how many connections those bytes came by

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
		m.links[m.layout[receiver]-'A'].Add(1)
		_ = dst.(*net.TCPConn).CloseWrite()
	}
	var back sync.WaitGroup
	back.Go(func() { pass(near, far, dialler) })
	pass(far, near, peer)
	back.Wait()
}

const (
	n = 2 << 20 // large enough to take several segments
	// perLink bounds a connection's handshake and control frames. How many connections there
	// are depends on timing: two ranks may dial each other at once, and one that stalls asks its peer why.
	perLink = 6 << 10
)

// traffic measures a job of one call on n bytes.
func traffic(t *testing.T, layout, forced string, kind conformance.Kind, root int) *meter {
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
	return m
}

func TestBytesOnTheWire(t *testing.T) {
	for _, test := range []struct {
		layout, forced string
		kind           conformance.Kind
		root           int
		want           []int64
	}{
		{"AAAABBBB", "", conformance.TwoLevelAllreduce, 0, []int64{1, 1}},
		{"ABABABAB", "", conformance.Allreduce, 0, []int64{1, 1}},
		{"AABBCC", "", conformance.TwoLevelBcast, 3, []int64{1, 0, 1}},
		{"ABCABC", "", conformance.Bcast, 3, []int64{0, 1, 1}},
		{"AABB", "", conformance.Reduce, 1, []int64{1, 0}},
		// One level, for contrast: each step of this ring crosses the network.
		{"ABAB", "flat,ring", conformance.Allreduce, 0, []int64{3, 3}},
	} {
		m := traffic(t, test.layout, test.forced, test.kind, test.root)
		for host, copies := range test.want {
			const framing = n / 20
			got, links := m.received[host].Load(), m.links[host].Load()
			if extra := got - copies*n; extra < 0 || extra > framing+links*perLink {
				t.Errorf("%v on %s: host %c received %.4f × n by %d connections, want %d", test.kind, test.layout, 'A'+host, float64(got)/n, links, copies)
			}
		}
	}
}
