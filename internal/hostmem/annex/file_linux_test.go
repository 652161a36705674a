package annex

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// The second granule lies past the end of the file, where a touch is a bus error.
func TestDiscardFreesLockedPages(t *testing.T) {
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
	if err := f.Discard(pages); err != nil || pages[0] != 0 {
		t.Errorf("Discard returned %v, and left %d", err, pages[0])
	}
}
