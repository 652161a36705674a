package sys

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestMoveHereKeepsTheBytes(t *testing.T) {
	const size = 1 << 20
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANONYMOUS)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Munmap(memory)
	want := bytes.Repeat([]byte("numa"), size/4)
	copy(memory, want)
	err = MoveHere(memory[100 : size-100])
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) {
		t.Skip("this kernel or container moves no pages:", err)
	}
	policies, _ := os.ReadFile("/proc/self/numa_maps")
	if err != nil || !bytes.Equal(memory, want) || !strings.Contains(string(policies), " local ") {
		t.Errorf("MoveHere returned %v, and the policies are:\n%s", err, policies)
	}
}
