package agent

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/launch/process"
	"github.com/shmcomm/shmcomm/internal/launch/wire"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// start starts the host's rank at position local.
func (p *plan) start(local int) (*rank, error) {
	spec, c := p.job.Ranks[local], p.commands[local]
	ends := process.NewFiles()
	defer ends.Close()
	r := &rank{
		number:  spec.Number,
		stdout:  ends.Output(1),
		stderr:  ends.Output(2),
		pmi:     ends.Socket(process.PMIFD),
		control: ends.Socket(process.ControlFD),
	}
	switch {
	case spec.Number != p.job.StdinRank || p.job.Stdin == wire.NoStdin:
		ends.Null(0)
	case p.job.Stdin == wire.RelayedStdin:
		r.stdin = newInputPipe(ends)
	default:
		unix.CloseOnExec(wire.StdinFD)
		ends.Give(0, wire.StdinFD, nil)
	}
	if ends.Err != nil {
		return nil, fmt.Errorf("cannot make pipes for rank %d (see ulimit -n): %w", spec.Number, ends.Err)
	}
	if p.cpus != nil {
		restore, err := sys.BindThread(p.cpus[spec.Seat])
		if err != nil {
			return nil, fmt.Errorf("cannot bind rank %d to CPUs %v: %w", spec.Number, p.cpus[spec.Seat], err)
		}
		defer restore()
	}
	var err error
	r.pid, err = process.Start(c.path, c.argv, p.environment(local), c.dir, ends)
	if err != nil {
		_ = os.Chdir(c.dir) // for a relative path
		return nil, &programError{c.argv[0], explainExec(c.path, err)}
	}
	return r, nil
}
