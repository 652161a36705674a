// Package costs counts the rounds, bytes and sockets of every collective on
// simulated hosts, and holds them to what the algorithms' files state. The same
// formulas give the model in docs/performance.md.
package costs
