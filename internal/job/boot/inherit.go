package boot

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/job/control"
	"github.com/shmcomm/shmcomm/internal/job/pmi"
)

// An inheritance is what a process got from its parent besides variables.
type inheritance struct {
	// pmi is never closed: mpiexec would kill a failing rank before it had said why.
	pmi     *os.File
	control *os.File
	// joined lists the launches that are taken, as "fingerprint@pid" between commas.
	joined string
	// spawned is nil unless package spawn is the launcher.
	spawned *Spawned
}

// takenByAncestor returns the entry of joined that has a fingerprint, or "".
// An entry of this very process is from before an exec, and does not count.
func (in inheritance) takenByAncestor(fingerprint string) string {
	for entry := range strings.SplitSeq(in.joined, ",") {
		if strings.HasPrefix(entry, fingerprint+"@") && entry != ownEntry(fingerprint) {
			return entry
		}
	}
	return ""
}

func ownEntry(fingerprint string) string { return fmt.Sprintf("%s@%d", fingerprint, os.Getpid()) }

var inherited inheritance

// init claims the launcher's descriptors and variables before the program can
// start a child, which would otherwise take itself for this rank.
func init() {
	if spawned, socket := claimSpawned(); spawned != nil {
		inherited = inheritance{spawned: spawned, control: socket, joined: os.Getenv(job.EnvJoined)}
		return
	}
	if job.SubmittedByRank(os.Getenv) {
		os.Unsetenv(job.EnvControlFD) // in this job, the number may be another launcher's socket
	}
	inherited = inheritance{
		pmi:     claim(pmi.EnvFD),
		control: claim(job.EnvControlFD),
		joined:  os.Getenv(job.EnvJoined),
	}
	// Another launcher, nested in shmrun, may let shmrun's socket through.
	if in := &inherited; in.pmi != nil && in.control != nil && peerPID(in.pmi) != peerPID(in.control) {
		in.control.Close()
		in.control = nil
	}
	markJoined()
}

// claim takes over the socket that a variable names. It removes the variable,
// since in a child that number means something else.
func claim(variable string) *os.File {
	number := os.Getenv(variable)
	if number == "" {
		return nil
	}
	os.Unsetenv(variable)
	return claimSocket(number)
}

// markJoined tells children that the launches now in the environment are taken.
// A nested launcher sets other values, so its ranks are not affected.
func markJoined() {
	var taken []string
	for _, l := range launchers {
		if l.present(os.Getenv) {
			fingerprint := l.fingerprint(os.Getenv)
			taken = append(taken, cmp.Or(inherited.takenByAncestor(fingerprint), ownEntry(fingerprint)))
		}
	}
	if taken != nil {
		os.Setenv(job.EnvJoined, strings.Join(taken, ","))
	}
}

// Control returns this process's one connection to shmrun or spawn.Run, or nil under
// any other launcher. It works whether or not Join has been called, or has failed.
func Control() *control.Conn { return openControl() }

var openControl = sync.OnceValue(func() *control.Conn {
	if inherited.control == nil {
		return nil
	}
	conn, err := net.FileConn(inherited.control)
	if err != nil {
		return control.NewConn(inherited.control) // no descriptor to spare: block on this one
	}
	inherited.control.Close()
	return control.NewConn(conn)
})
