// Package sys holds the system calls, the instructions and the casts that the
// library needs. Off Linux, what has no equivalent returns ErrUnsupported.
package sys

import (
	"errors"
	"fmt"
	"os"
	"strings"
)

// ErrUnsupported is the answer to anything that needs Linux.
var ErrUnsupported = fmt.Errorf("sharing memory between processes needs Linux: %w", errors.ErrUnsupported)

// EnvSingleCopy, set to "off", forbids copying straight between processes.
const EnvSingleCopy = "SHMCOMM_SINGLE_COPY"

// SingleCopyAllowed reads EnvSingleCopy.
func SingleCopyAllowed() (bool, error) {
	switch value := os.Getenv(EnvSingleCopy); strings.ToLower(strings.TrimSpace(value)) {
	case "", "on":
		return true, nil
	case "off":
		return false, nil
	default:
		return false, fmt.Errorf("%s=%q: want on or off", EnvSingleCopy, value)
	}
}
