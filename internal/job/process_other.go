//go:build !linux

package job

func sharesProcessGroup(int) bool { return false }
func isBatchScript(int) bool      { return false }
