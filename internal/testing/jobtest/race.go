//go:build race

package jobtest

// Race is whether the race detector, which allocates and slows everything, is on.
const Race = true
