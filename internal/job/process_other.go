//go:build !linux

package job

func isCommandOfShell(int) bool { return false }
func isBatchScript(int) bool    { return false }

func firstVariables(int) map[string]string { return nil }
