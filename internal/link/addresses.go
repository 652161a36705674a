package link

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// LocalAddresses lists the IP addresses at which other hosts might reach this
// one, the likeliest first and loopback last. If iface is not empty, it is a
// comma-separated list of the interface names and subnets to keep.
func LocalAddresses(iface string) ([]string, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var all []localAddress
	for _, device := range interfaces {
		if device.Flags&net.FlagUp == 0 {
			continue
		}
		subnets, err := device.Addrs()
		if err != nil {
			return nil, err
		}
		for _, subnet := range subnets {
			// A link-local IPv6 address needs a zone, which differs by host.
			if p, err := netip.ParsePrefix(subnet.String()); err == nil && !(p.Addr().Is6() && p.Addr().IsLinkLocalUnicast()) {
				all = append(all, localAddress{device.Name, p.Addr()})
			}
		}
	}
	return chooseAddresses(all, iface)
}

type localAddress struct {
	device string
	ip     netip.Addr
}

func (a localAddress) String() string { return a.device + " " + a.ip.String() }

func chooseAddresses(all []localAddress, iface string) ([]string, error) {
	slices.SortStableFunc(all, func(a, b localAddress) int {
		return cmp.Or(a.doubt()-b.doubt(), a.ip.BitLen()-b.ip.BitLen())
	})
	var chosen []string
	for _, a := range all {
		if iface == "" || slices.ContainsFunc(strings.Split(iface, ","), a.matches) {
			chosen = append(chosen, a.ip.String())
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no address of this host matches the interface or subnet %q; it has %v", iface, all)
	}
	return chosen, nil
}

func (a localAddress) matches(nameOrSubnet string) bool {
	nameOrSubnet = strings.TrimSpace(nameOrSubnet)
	subnet, err := netip.ParsePrefix(nameOrSubnet)
	return err == nil && subnet.Contains(a.ip) || nameOrSubnet == a.device || nameOrSubnet == a.ip.String()
}

// privateBridges start the names of interfaces that tend to have the same address on
// every host and to lead nowhere.
var privateBridges = []string{"docker", "br-", "virbr", "cni", "podman", "lxcbr", "lxdbr"}

// doubt grows as other hosts get less likely to reach a.
func (a localAddress) doubt() int {
	switch {
	case a.ip.IsLoopback():
		return 2
	case a.ip.IsLinkLocalUnicast(),
		slices.ContainsFunc(privateBridges, func(p string) bool { return strings.HasPrefix(a.device, p) }):
		return 1
	}
	return 0
}
