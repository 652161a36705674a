// Package property holds tests and no code. Each draws a job and its programs
// from a seed, runs them on goroutine ranks with the safety timers on and then
// off, and checks what happened against the promises. A run follows from its
// seed, apart from the machine's timing. To run many, or one again:
//
//	go test ./internal/testing/property -seeds 200
//	go test ./internal/testing/property -seed 17 -seeds 1 -v
package property
