//go:build !linux

package sys

import "os"

// The Linux file documents these.

func StartWriteback(*os.File, int64, int64) {}
func TryLock(*os.File) bool                 { return true }
func Unlock(*os.File)                       {}
func AdviseHugePages([]byte)                {}
