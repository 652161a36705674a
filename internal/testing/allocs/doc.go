// Package allocs holds a test and no code: that collectives do not allocate.
//
// It imports none of the core. Generic calls are compiled in the caller's
// package, where only the packages that it imports can be inlined, so a test
// that imported more than users can would not see their allocations.
package allocs
