//go:build cluster

package bench

import "testing"

// The rows cover every operation of the C twin, and both transports.
func TestTwinUnderMPICH(t *testing.T) {
	wantRows(t, "-rounds 1 -peers mpich ^bound/(barrier|split|allgather/|alltoall/|halo/1K|inplace/1K) ^(bound|tcp)/.*/(8|64)B", 22, "mpich")
}
