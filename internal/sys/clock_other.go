//go:build !linux

package sys

import "time"

var started = time.Now()

// Here ranks are never processes, so one process's clock does for all.

func Monotonic() time.Duration { return time.Since(started) }
func CPUTime() time.Duration   { return 0 }
func CurrentCPU() int          { return 0 }
