//go:build !linux

package sys

import "os"

// The Linux file documents these.

func StartWriteback(*os.File, int64, int64) {}
func TryLock(*os.File) bool                 { return true }
func Unlock(*os.File)                       {}
func DropCache(*os.File)                    {}
func FileIdentity(os.FileInfo) [2]int64     { return [2]int64{} }
func KeepGroup(string, os.FileInfo) bool    { return true }
func AdviseHugePages([]byte)                {}
