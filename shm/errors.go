package shm

import (
	"net"
	"strings"
)

// cause takes off what a [net.OpError] of this package would repeat: what package
// net has said of the unix socket, or the package's name.
func cause(err error) error {
	if op, ok := err.(*net.OpError); ok {
		return op.Err
	}
	if strings.HasPrefix(err.Error(), errorPrefix) {
		return unprefixed{err}
	}
	return err
}

const errorPrefix = network + ": "

type unprefixed struct{ error }

func (e unprefixed) Error() string { return strings.TrimPrefix(e.error.Error(), errorPrefix) }
func (e unprefixed) Unwrap() error { return e.error }
