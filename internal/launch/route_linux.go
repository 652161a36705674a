package launch

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shmcomm/shmcomm/internal/launch/hostfile"
	"github.com/shmcomm/shmcomm/internal/launch/wire"
)

// A route is the command that starts an agent on another host.
type route struct {
	argv     []string
	env      []string
	withheld []string      // variables that the command must not see, and the ranks should
	shmrun   string        // its path there
	timeout  time.Duration // for the agent's greeting, over all tries
}

// name is the program that reaches the host.
func (r *route) name() string { return r.argv[0] }

// newRoute uses srun for a node of the Slurm allocation, since many clusters
// forbid ssh between nodes, unless the user has said how to log in.
func newRoute(c *Config, allocation *hostfile.Allocation, h hostfile.Host) (r *route, err error) {
	r = &route{shmrun: c.RemoteShmrun}
	if r.shmrun == "" {
		if r.shmrun, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	if allocation != nil && allocation.Nodes[h.Name].CPUs > 0 && c.Rsh == nil && h.User == "" && h.Port == 0 {
		r.useSrun(allocation, h.Name)
	} else {
		r.useSSH(c.Rsh, h)
	}
	return r, nil
}

func (r *route) useSSH(rsh []string, h hostfile.Host) {
	r.argv = []string{"ssh"}
	if rsh != nil {
		r.argv = slices.Clone(rsh)
	}
	if h.Port != 0 {
		r.argv = append(r.argv, "-p", strconv.Itoa(h.Port))
	}
	r.argv = append(r.argv, strings.TrimPrefix(h.User+"@"+h.Name, "@"), shellPath(r.shmrun), wire.AgentFlag)
	// With no terminal, ssh would ask for each host's password in a window. The
	// user's own setting comes later, and so counts.
	r.env = append([]string{"SSH_ASKPASS_REQUIRE=never"}, os.Environ()...)
}

var (
	// A busy sshd hangs up before the key exchange, as its MaxStartups says.
	hungUp = regexp.MustCompile(`_exchange_identification|Connection (closed|reset)`)
	// Through a jump host, ssh reports these lasting troubles as a hang-up too.
	lasting = regexp.MustCompile(`(?i)denied|authentication failures|open failed|could not resolve|verification failed|connect to host`)
)

// mend reports whether another try may get the greeting that this one did not,
// and changes the command if it must. complaint is the try's standard error.
func (r *route) mend(err error, complaint string) bool {
	if !errors.Is(err, wire.ErrTerminal) {
		return hungUp.MatchString(complaint) && !lasting.MatchString(complaint)
	}
	// Only now is -T added, since a script that stands in for ssh may take no flags.
	if filepath.Base(r.name()) != "ssh" || r.argv[1] == "-T" {
		return false
	}
	r.argv = slices.Insert(r.argv, 1, "-T")
	return true
}

var (
	plainWord = regexp.MustCompile(`^[\w./+-]+$`)
	homeDir   = regexp.MustCompile(`^~[\w.-]*/`)
)

// shellPath quotes a path for the remote shell, all but a leading "~/". It leaves an
// ordinary path bare, which also suits an -rsh command that runs it without a shell.
func shellPath(path string) string {
	home := homeDir.FindString(path)
	rest := path[len(home):]
	if plainWord.MatchString(rest) {
		return path
	}
	return home + "'" + strings.ReplaceAll(rest, "'", `'\''`) + "'"
}
