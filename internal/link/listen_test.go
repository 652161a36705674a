package link

import (
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// starvedListener runs out of descriptors once.
type starvedListener struct {
	net.Listener
	failed bool
}

func (l *starvedListener) Accept() (net.Conn, error) {
	if !l.failed {
		l.failed = true
		return nil, syscall.EMFILE
	}
	return l.Listener.Accept()
}

func TestServeClosesOnlyUnfinishedHandshakes(t *testing.T) {
	l, err := Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	dial := func() net.Conn {
		conn, err := Dial(t.Context(), l.Addr().String(), time.Minute)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	kept, served := make(chan net.Conn, 1), make(chan struct{})
	go func() {
		defer close(served)
		Serve(&starvedListener{Listener: l}, func(conn net.Conn) {
			if _, err := conn.Read(make([]byte, 1)); err == nil {
				kept <- conn
			}
		})
	}()
	silent, member := dial(), dial()
	member.Write([]byte{1})
	defer (<-kept).Close() // the silent one did not hold it up
	l.Close()
	<-served
	if _, err := silent.Read(make([]byte, 1)); err != io.EOF {
		t.Errorf("the silent connection read %v", err)
	}
}

func TestAddressesAreOrderedAndNarrowed(t *testing.T) {
	var all []localAddress
	for _, text := range []string{"lo 127.0.0.1", "docker0 172.17.0.1", "eth0 2001:db8::5", "eth0 192.0.2.5", "ib0 198.51.100.5"} {
		link, ip, _ := strings.Cut(text, " ")
		all = append(all, localAddress{link, netip.MustParseAddr(ip)})
	}
	for iface, want := range map[string]string{
		"":                "192.0.2.5 198.51.100.5 2001:db8::5 172.17.0.1 127.0.0.1",
		"eth0":            "192.0.2.5 2001:db8::5",
		"198.51.100.0/24": "198.51.100.5",
		"lo, ib0":         "198.51.100.5 127.0.0.1",
	} {
		if got, err := chooseAddresses(all, iface); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%q: got %v, %v; want %s", iface, got, err, want)
		}
	}
	if _, err := chooseAddresses(all, "eth9"); err == nil || !strings.Contains(err.Error(), "ib0 198.51.100.5") {
		t.Errorf("an unknown interface gave %v", err)
	}
	if got, err := LocalAddresses("127.0.0.0/8"); err != nil || !slices.Contains(got, "127.0.0.1") {
		t.Errorf("loopback: got %v, %v", got, err)
	}
}
