package launch

import (
	"context"
	"net"
	"net/netip"
	"os"
	"os/user"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shmcomm/shmcomm/internal/launch/hostfile"
)

const lookupTimeout = 2 * time.Second

// localTest returns a function that reports whether a host is this machine, with
// this user, and so needs no ssh. alias is a further name of this machine, or "".
func localTest(alias string) func(hostfile.Host) bool {
	self, _ := os.Hostname()
	ours := sync.OnceValue(interfaceAddresses)
	isOurs := func(addr netip.Addr) bool { return slices.Contains(ours(), addr.Unmap().WithZone("")) }
	return func(h hostfile.Host) bool {
		if h.User != "" {
			if me, err := user.Current(); err != nil || me.Username != h.User {
				return false
			}
		}
		if addr, err := netip.ParseAddr(h.Name); err == nil {
			return addr.IsLoopback() || isOurs(addr)
		}
		for _, name := range []string{"localhost", self, firstLabel(self), alias} {
			if strings.EqualFold(h.Name, name) {
				return true
			}
		}
		// n1.example.org may be this n1, or another in a different domain.
		if !strings.EqualFold(firstLabel(h.Name), firstLabel(self)) {
			return false
		}
		ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
		defer cancel()
		addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", h.Name)
		return slices.ContainsFunc(addrs, func(a netip.Addr) bool { return a.IsLoopback() || isOurs(a) })
	}
}

func firstLabel(name string) string {
	label, _, _ := strings.Cut(name, ".")
	return label
}

func interfaceAddresses() (ours []netip.Addr) {
	addrs, _ := net.InterfaceAddrs()
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
			ours = append(ours, prefix.Addr())
		}
	}
	return ours
}
