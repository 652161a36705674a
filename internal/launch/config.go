// Package launch runs a job: it is shmrun without the command line.
//
// The launcher starts an agent for each host, directly or through ssh, and the
// agent starts the ranks. Agents only relay. One loop in the launcher sees every
// event, serves PMI, and decides when and how the job ends, so a job behaves the
// same on one host and on many.
package launch

import (
	"time"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/launch/hostfile"
	"github.com/shmcomm/shmcomm/internal/launch/wire"
)

// DefaultGrace is the usual Config.Grace.
const DefaultGrace = 30 * time.Second

// Config describes a job.
type Config struct {
	Programs []Program // in the order of their ranks
	Env      []string  // "NAME=value", for every rank
	Dir      string    // the ranks' directory, if not the current one
	Wrappers []Wrapper

	Hosts    hostfile.List // none means this machine, or a scheduler's allocation
	Layout   hostfile.Layout
	Simulate bool // run every host on this machine
	Bind     wire.Binding
	Iface    string
	Ports    job.Ports // if zero, it is left to the variable

	Rsh          []string // the command that reaches another host, as in "ssh host command"; nil for the usual
	RemoteShmrun string   // shmrun's path on other hosts, if not the same as here

	NoStdin   bool
	StdinRank int // the one that gets standard input, unless NoStdin
	TagOutput bool
	OutputDir string // where to copy each rank's output, if anywhere

	Timeout   time.Duration // for all attempts together; 0 means none
	Stuck     time.Duration // from the report of a deadlock to the job's failure; 0 means never
	Grace     time.Duration // from an interrupt to SIGKILL
	Forward   []string      // signals, such as "SIGUSR1", that are only passed on
	Restarts  int
	KeepGoing bool // only the death of rank 0 ends the job

	Trace                  string // the file to write, if any
	Stats                  bool
	CPUProfile, MemProfile string  // the prefixes of file names, if any
	ProfileRanks           RankSet // who writes profiles
}

// A Program is what some of the ranks run. Its Env and Dir count over the Config's.
type Program struct {
	wire.Program
	Ranks int // the last program has all that remain, whatever this says
}

// A Wrapper is a command that some ranks start under.
type Wrapper struct {
	Ranks RankSet
	Argv  []string
}
