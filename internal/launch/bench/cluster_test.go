//go:build cluster

package bench

import "testing"

// The rows cover every operation of the C twin, and both transports.
func TestTwinUnderMPICH(t *testing.T) {
	wantRows(t, "-rounds 1 -peers mpich ^bound/(barrier|bcast|allgather|alltoall) ^(bound|tcp)/.*/8B", 8, "mpich")
}
