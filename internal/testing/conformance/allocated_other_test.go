//go:build !linux

package conformance

import "errors"

func allocated(string) (int, error) { return 0, errors.ErrUnsupported }
