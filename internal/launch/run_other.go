//go:build !linux

package launch

import (
	"fmt"
	"runtime"
)

// Run reports that jobs cannot be started on this system.
func Run(*Config) (exitCode int, err error) {
	return 0, fmt.Errorf("starting a job is unsupported on %s: it needs Linux; run the program by itself for one rank, or use commtest", runtime.GOOS)
}
