package annex

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// Clearing the pages instead would be a bus error, since the second was never reserved.
func TestDiscardLeavesLockedPagesAlone(t *testing.T) {
	fd, err := unix.MemfdCreate("annex", 0)
	if err != nil {
		t.Fatal(err)
	}
	f := File{os.NewFile(uintptr(fd), "annex")}
	defer f.Close()
	if err := f.Reserve(0, Granule); err != nil {
		t.Fatal(err)
	}
	pages, err := f.Map(0, 2*Granule)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Unmap(0, pages)
	if err := unix.Mlock(pages[:1]); err != nil {
		t.Skip("cannot lock memory:", err)
	}
	pages[0] = 1
	if err := f.Discard(pages); err == nil || pages[0] != 1 {
		t.Errorf("Discard returned %v, and left %d", err, pages[0])
	}
}
