//go:build !linux

package child

import (
	"errors"
	"fmt"
	"os/exec"
)

func endWithParent(*exec.Cmd) {}

func confineThread([]int) (release func() error, err error) {
	return nil, fmt.Errorf("binding to a CPU needs Linux: %w", errors.ErrUnsupported)
}
