package agent

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/launch/wire"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Where a rank finds its sockets: above the descriptors that wrapper scripts
// like to take, and low enough for any shell to name.
const (
	pmiFD     = 7
	controlFD = 8
)

// start starts the host's rank at position local, in a process group of its own.
func (p *plan) start(local int) (*rank, error) {
	spec, c := p.job.Ranks[local], p.commands[local]
	ends := newInheritance()
	defer ends.closeTheirs()
	r := &rank{
		number:  spec.Number,
		stdout:  ends.output(1),
		stderr:  ends.output(2),
		pmi:     ends.socket(pmiFD),
		control: ends.socket(controlFD),
	}
	switch {
	case spec.Number != 0 || p.job.Stdin == wire.NoStdin:
		ends.null(0)
	case p.job.Stdin == wire.RelayedStdin:
		r.stdin = ends.input(0)
	default:
		unix.CloseOnExec(wire.StdinFD)
		ends.theirs[0] = wire.StdinFD
	}
	if ends.err != nil {
		return nil, fmt.Errorf("cannot make pipes for rank %d (see ulimit -n): %w", spec.Number, ends.err)
	}
	if p.cpus != nil {
		restore, err := sys.BindThread(p.cpus[spec.Seat])
		if err != nil {
			return nil, fmt.Errorf("cannot bind rank %d to CPUs %v: %w", spec.Number, p.cpus[spec.Seat], err)
		}
		defer restore()
	}
	var err error
	r.pid, err = syscall.ForkExec(c.path, c.argv, &syscall.ProcAttr{
		Dir:   c.dir,
		Env:   p.environment(local),
		Files: ends.theirs,
		Sys:   &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL},
	})
	if err != nil {
		_ = os.Chdir(c.dir) // for a relative path
		return nil, &programError{c.argv[0], explainExec(c.path, err)}
	}
	return r, nil
}

// An inheritance builds a child's descriptor table. Each method fills one entry
// and returns the agent's end. The first failure stays in err, and ends the job.
type inheritance struct {
	theirs []uintptr
	err    error
}

const closed = ^uintptr(0)

func newInheritance() *inheritance {
	return &inheritance{theirs: slices.Repeat([]uintptr{closed}, controlFD+1)}
}

func (in *inheritance) input(childFD int) *inputPipe {
	var pipe [2]int
	err := unix.Pipe2(pipe[:], unix.O_CLOEXEC)
	p := new(inputPipe)
	if err == nil {
		p.reader, err = unix.FcntlInt(uintptr(pipe[0]), unix.F_DUPFD_CLOEXEC, 0)
	}
	p.writer = in.share(childFD, pipe[0], pipe[1], err)
	return p
}

func (in *inheritance) output(childFD int) *os.File {
	var pipe [2]int
	err := unix.Pipe2(pipe[:], unix.O_CLOEXEC)
	return in.share(childFD, pipe[1], pipe[0], err)
}

func (in *inheritance) socket(childFD int) *os.File {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	return in.share(childFD, pair[0], pair[1], err)
}

// null gives the child an empty input.
func (in *inheritance) null(childFD int) {
	fd, err := unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	in.err = cmp.Or(in.err, err)
	if err == nil {
		in.theirs[childFD] = uintptr(fd)
	}
}

// share makes only the agent's end non-blocking, so that it costs no thread.
func (in *inheritance) share(childFD, theirs, ours int, err error) *os.File {
	in.err = cmp.Or(in.err, err)
	if err != nil {
		return nil
	}
	in.theirs[childFD] = uintptr(theirs)
	in.err = cmp.Or(in.err, unix.SetNonblock(ours, true))
	return os.NewFile(uintptr(ours), "rank")
}

func (in *inheritance) closeTheirs() {
	for _, fd := range in.theirs {
		if fd != closed {
			unix.Close(int(fd))
		}
	}
}
