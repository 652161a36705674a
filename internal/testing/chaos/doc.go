// Package chaos holds a test and no code. Each round starts real ranks on mixed
// traffic, in which they cancel their own calls, while the test stops, resumes
// and kills them at random moments. Every call must give the right data or an
// error that the round explains, no buffer may change after its call has
// returned, and nothing may hang or be left behind.
//
// In the rounds of TestSurvivorsShrinkAndFinish, up to half the ranks die, also inside
// Shrink, and the rest must agree on who is left and end with the exact answer.
//
// A round follows from its seed, apart from the machine's timing. To run many,
// or one again:
//
//	go test ./internal/testing/chaos -run Chaos -rounds 1000 -timers off -renew 20
//	go test ./internal/testing/chaos -run Chaos -seed 417 -rounds 1 -v
//	go test ./internal/testing/chaos -run Shrink -rounds 1000 -timeout 30m
package chaos
