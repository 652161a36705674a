package filetest

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// Refreshes runs call, and fails unless that opens the folder's parent, and then the folder,
// before it opens any file there. That is what makes an NFS client drop the entries it has cached.
func Refreshes(folder string, call func()) error {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	watched := map[uint32]string{}
	for role, path := range map[string]string{"parent": filepath.Dir(folder), "folder": folder} {
		watch, err := unix.InotifyAddWatch(fd, path, unix.IN_OPEN)
		if err != nil {
			return err
		}
		watched[uint32(watch)] = role
	}
	call()
	events := make([]byte, 1<<16)
	n, _ := unix.Read(fd, events) // it fails if there were none
	var opened []string
	for events = events[:max(n, 0)]; len(events) > 0; {
		role, nameSize := watched[binary.NativeEndian.Uint32(events)], binary.NativeEndian.Uint32(events[12:])
		if nameSize == 0 {
			opened = append(opened, role)
		} else if role == "folder" {
			opened = append(opened, "file")
		}
		events = events[unix.SizeofInotifyEvent+nameSize:]
	}
	if !slices.Equal(opened[:min(2, len(opened))], []string{"parent", "folder"}) {
		return fmt.Errorf("at %s, the call opened %v", folder, opened)
	}
	return nil
}
