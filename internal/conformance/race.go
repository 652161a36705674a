//go:build race

package conformance

// Race is whether the race detector, which allocates and slows everything, is on.
const Race = true
