//go:build !linux

package sys

import (
	"net"
	"os"
	"syscall"
)

// The Linux files document these.

func NewSealed(int) (*os.File, error)        { return nil, ErrUnsupported }
func NewAnnex() (*os.File, error)            { return nil, ErrUnsupported }
func CheckSealed(*os.File) error             { return ErrUnsupported }
func Reserve(*os.File, int64, int64) error   { return ErrUnsupported }
func TotalMemory() int64                     { return 0 }
func ReadProcess(int, []byte, uintptr) error { return ErrUnsupported }
func AllowDescendantsOf(int)                 {}
func ProbeSingleCopy() error                 { return ErrUnsupported }
func PeerOf(syscall.Conn) (int, int, error)  { return 0, 0, ErrUnsupported }

func Map(*os.File, int64, int) ([]byte, error) { return nil, ErrUnsupported }
func Unmap([]byte)                             {}
func Discard([]byte) error                     { return ErrUnsupported }
func Blank([]byte) error                       { return ErrUnsupported }
func cannotDiscard() bool                      { return false }

func TryLockPath(string) (func(), error)                        { return nil, ErrUnsupported }
func SendFiles(*net.UnixConn, byte, ...*os.File) error          { return ErrUnsupported }
func ReceiveFiles(*net.UnixConn, int) (byte, []*os.File, error) { return 0, nil, ErrUnsupported }
func CheckSocketName(string) error                              { return ErrUnsupported }
func Nudge(syscall.RawConn)                                     {}

func HasNUMA() bool         { return false }
func MoveHere([]byte) error { return ErrUnsupported }
