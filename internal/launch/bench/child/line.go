package child

import (
	"errors"
	"os"
)

// LineFile makes a file for spec.LineFlag, which the caller must remove.
func LineFile() (path string, err error) {
	f, err := os.CreateTemp("", "shmcomm-line-")
	if err != nil {
		return "", err
	}
	_, err = f.Write(make([]byte, os.Getpagesize()))
	if err = errors.Join(err, f.Close()); err != nil {
		return "", errors.Join(err, os.Remove(f.Name()))
	}
	return f.Name(), nil
}
