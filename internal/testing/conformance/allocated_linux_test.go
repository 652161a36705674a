package conformance

import "syscall"

// allocated is how much memory a sparse file uses.
func allocated(path string) (int, error) {
	var stat syscall.Stat_t
	err := syscall.Stat(path, &stat)
	return int(stat.Blocks) * 512, err
}
