package process

import (
	"cmp"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Start starts a rank in a process group of its own, where a terminal's signals do not reach.
// Precondition: the goroutine stays locked to its thread for as long as the rank is to live,
// since the rank is killed when that thread ends.
func Start(path string, argv, env []string, dir string, files *Files) (pid int, err error) {
	return syscall.ForkExec(path, argv, &syscall.ProcAttr{
		Dir:   dir,
		Env:   env,
		Files: files.theirs,
		Sys:   &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL},
	})
}

// Files builds a child's descriptor table. Each method fills one entry, and returns
// the parent's end if there is one. The first failure stays in Err.
type Files struct {
	theirs []uintptr
	Err    error
}

const closed = ^uintptr(0)

// NewFiles returns an empty table, which the caller must Close.
func NewFiles() *Files { return &Files{theirs: slices.Repeat([]uintptr{closed}, ControlFD+1)} }

// Output gives the child a pipe to write to.
func (f *Files) Output(childFD int) *os.File {
	var pipe [2]int
	err := unix.Pipe2(pipe[:], unix.O_CLOEXEC)
	return f.Share(childFD, pipe[1], pipe[0], err)
}

// Socket gives the child one of a pair.
func (f *Files) Socket(childFD int) *os.File {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	return f.Share(childFD, pair[0], pair[1], err)
}

// Null gives the child the null device.
func (f *Files) Null(childFD int) {
	fd, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	f.Give(childFD, fd, err)
}

// Copy gives the child a file that stays the parent's too, or the null device if that is closed.
func (f *Files) Copy(childFD int, file *os.File) {
	open := WithDescriptor(file, func(fd int) {
		fd, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		f.Give(childFD, fd, err)
	})
	if !open {
		f.Null(childFD)
	}
}

// Give takes over a descriptor, unless making it failed with err.
func (f *Files) Give(childFD, theirs int, err error) {
	if f.Err = cmp.Or(f.Err, err); err == nil {
		f.theirs[childFD] = uintptr(theirs)
	}
}

// Share is Give for one of two ends. It makes only the parent's non-blocking, so that it costs no thread.
func (f *Files) Share(childFD, theirs, ours int, err error) *os.File {
	if f.Give(childFD, theirs, err); err != nil {
		return nil
	}
	f.Err = cmp.Or(f.Err, unix.SetNonblock(ours, true))
	return os.NewFile(uintptr(ours), "rank")
}

// Close closes the child's ends in this process.
func (f *Files) Close() {
	for _, fd := range f.theirs {
		if fd != closed {
			unix.Close(int(fd))
		}
	}
}

// WithDescriptor calls use unless file is closed, and reports whether it did.
// Unlike File.Fd, it leaves a non-blocking file so.
func WithDescriptor(file *os.File, use func(fd int)) bool {
	raw, err := file.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) { use(int(fd)) }) == nil
}
