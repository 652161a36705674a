package filetest

import (
	"fmt"
	"os"
)

// BytesRead is the kernel's count for the process, "self", or for the thread, "thread-self".
func BytesRead(of string) (n int, _ error) {
	counts, err := os.ReadFile("/proc/" + of + "/io")
	if err == nil {
		_, err = fmt.Sscanf(string(counts), "rchar: %d", &n)
	}
	return n, err
}
