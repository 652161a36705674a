package link

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/job"
)

func TestAddressesAreOrderedAndNarrowed(t *testing.T) {
	var all []localAddress
	for _, text := range []string{"lo 127.0.0.1", "docker0 172.17.0.1", "eth0 2001:db8::5", "eth0 192.0.2.5", "ib0 198.51.100.5"} {
		device, ip, _ := strings.Cut(text, " ")
		all = append(all, localAddress{device, netip.MustParseAddr(ip)})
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

func TestListenersFillTheirRangeAndThenNameIt(t *testing.T) {
	ports := job.Ports{First: 23000, Last: 23015} // below those that the kernel picks
	for opened := 0; ; opened++ {
		l, err := ListenWithin("127.0.0.1", ports)
		if err != nil {
			if !strings.Contains(err.Error(), "no port is free in 23000-23015") {
				t.Errorf("after %d listeners: %v", opened, err)
			}
			return
		}
		defer l.Close()
		if !ports.Allows(l.Addr().(*net.TCPAddr).Port) {
			t.Fatalf("it listens at %v", l.Addr())
		}
	}
}
