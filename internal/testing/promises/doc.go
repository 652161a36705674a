// Package promises tests docs/promises.md in its hard cases: stopped ranks,
// exhausted limits, and costs that must not grow with the job. It uses only
// what a program can, so the same tests can judge any release.
//
// Tests count things and never time them. The benchmarks do that:
//
//	go test ./internal/testing/promises -run '^$' -bench . -benchtime 1x
package promises
