//go:build !linux

package agent

import "errors"

// Serve reports that ranks cannot be started on this system.
func Serve() error { return errors.New("starting ranks is supported only on Linux") }
