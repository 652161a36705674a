//go:build !linux

package sys

func affinity() []int { return nil }
