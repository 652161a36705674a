package join_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
	"github.com/shmcomm/shmcomm/internal/testing/relay"
	"github.com/shmcomm/shmcomm/join"
)

// lone runs a job of one rank, whose links go through r.
func lone(t *testing.T, network job.Network, r *relay.Relay, f func(context.Context, *comm.Comm) error) {
	set := func(c *collective.Config) { c.Network, c.Dial = network, r.Dial }
	conformance.Job{Layout: "A", Options: []inprocess.Option{set}}.Test(t, f)
}

// acceptFrom opens a port, runs clients beside it, and gives the first bridge to use. It
// closes the port before it waits for clients, which may still be calling.
func acceptFrom(ctx context.Context, c *comm.Comm, clients func(address string), use func(*join.Port, *join.Bridge) error) error {
	port, err := join.Open(c)
	if err != nil {
		return err
	}
	var calling sync.WaitGroup
	defer calling.Wait()
	defer port.Close()
	calling.Go(func() { clients(port.Address()) })
	b, err := join.Accept(ctx, c, port, 0)
	if err != nil {
		return err
	}
	return use(port, b)
}

const marker = "for the other job's eyes only"

// serve runs a server that tells its one client the marker, and meanwhile calls
// clients with an address that leads through r.
func serve(t *testing.T, network job.Network, r *relay.Relay, clients func(address string)) {
	relayed := func(address string) {
		hostPort, secret, _ := strings.Cut(address, "/")
		clients(r.Before(hostPort) + "/" + secret)
	}
	lone(t, network, r, func(ctx context.Context, c *comm.Comm) error {
		return acceptFrom(ctx, c, relayed, func(port *join.Port, b *join.Bridge) error {
			hostPort, _, _ := strings.Cut(port.Address(), "/")
			contact, err := (*collective.Comm)(c).Group().Contact("")
			for _, address := range []string{hostPort, contact.Address} {
				if err == nil && !network.Ports.Allows(int(netip.MustParseAddrPort(address).Port())) {
					err = fmt.Errorf("it listens at %s", address)
				}
			}
			return errors.Join(err, coll.Bcast(ctx, b.Comm, []byte(marker), 0), b.Comm.Close())
		})
	})
}

func visit(address string) func(context.Context, *comm.Comm) error {
	return func(ctx context.Context, c *comm.Comm) error {
		b, err := join.Connect(ctx, c, address, 0)
		if err != nil {
			return err
		}
		got := make([]byte, len(marker))
		if err := coll.Bcast(ctx, b.Comm, got, 0); err != nil || string(got) != marker {
			return fmt.Errorf("got %q, %v", got, err)
		}
		return b.Comm.Close()
	}
}

func TestEncryptionHidesAMeetingAndItsMessages(t *testing.T) {
	for _, encrypt := range []bool{false, true} {
		network, r := job.Network{Encrypt: encrypt}, relay.New(t, nil)
		serve(t, network, r, func(address string) { lone(t, network, r, visit(address)) })
		for _, text := range []string{"Contacts", marker} {
			if r.Saw(text) == encrypt {
				t.Errorf("encrypting %v, %q showed: %v", encrypt, text, r.Saw(text))
			}
		}
	}
}

func TestAClientThatDisagreesOnEncryptionIsRefusedAndTheServerGoesOn(t *testing.T) {
	for _, encrypt := range []bool{false, true} {
		network, r := job.Network{Encrypt: encrypt}, relay.New(t, nil)
		serve(t, network, r, func(address string) {
			lone(t, job.Network{Encrypt: !encrypt}, r, func(ctx context.Context, c *comm.Comm) error {
				if err := visit(address)(ctx, c); err == nil || !strings.Contains(err.Error(), "SHMCOMM_ENCRYPT=off") {
					t.Errorf("got %v", err)
				}
				return nil
			})
			lone(t, network, r, visit(address))
		})
	}
}

func TestAPortAndItsRanksKeepToThePorts(t *testing.T) {
	r := relay.New(t, nil)
	network := job.Network{Ports: job.Ports{First: 21000, Last: 21999}} // below those that the kernel picks
	serve(t, network, r, func(address string) { lone(t, network, r, visit(address)) })

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	number := taken.Addr().(*net.TCPAddr).Port
	network.Ports = job.Ports{First: number, Last: number}
	lone(t, network, r, func(_ context.Context, c *comm.Comm) error {
		if _, err := join.Open(c); err == nil || !strings.Contains(err.Error(), network.Ports.String()) {
			t.Errorf("with no free port: %v", err)
		}
		return nil
	})
}
