//go:build cluster && linux

package cluster

import "testing"

// Start-up gets through, since it only calls rank 0's own port.
func TestAFirewallThatRejectsIsSuggested(t *testing.T) {
	for name, how := range map[string]string{"reset": "with tcp reset", "prohibited": "with icmpx admin-prohibited"} {
		t.Run(name, func(t *testing.T) {
			for host, blocked := range map[string]string{"a": "7001-7099", "b": "7000-7099"} { // rank 1 may pick any of them
				rules := "add table inet wall; add chain inet wall in { type filter hook input priority 0; }; add rule inet wall in tcp dport " + blocked + " reject " + how
				start(t, on(host, "nft", rules)).succeeds()
				defer func() { start(t, on(host, "nft", "delete table inet wall")).succeeds() }()
			}
			const ports = " SHMCOMM_PORTS=7000-7099"
			runs := byHand(t, []string{"a" + ports, "b" + ports}, probe, "reduce")
			runs[0].fails(`rank 1 .*192\.0\.2\.2:70\d\d.*firewall`)
			runs[1].fails(`rank 0 .*192\.0\.2\.1:70\d\d.*firewall`)
		})
	}
}
