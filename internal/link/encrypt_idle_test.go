package link

import "testing"

// A call that waits polls its link for as long as that takes.
func TestPollingAnIdleEncryptedStreamAllocatesNothing(t *testing.T) {
	from, to, _ := privateStreams(t, new(roomy))
	carry(from, to, []byte{1}, make([]byte, 8))
	// Under the race detector pools forget a quarter of their buffers, which rounds down to none.
	if allocations := testing.AllocsPerRun(1000, func() { to.Fill(nil) }); allocations > 0 {
		t.Errorf("%v allocations for each poll", allocations)
	}
}
