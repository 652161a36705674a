// Package launch runs a job: it is shmrun without the command line.
//
// The launcher starts an agent for each host, directly or through ssh, and the
// agent starts the ranks. Agents only relay. One loop in the launcher sees every
// event, serves PMI, and decides when and how the job ends, so a job behaves the
// same on one host and on many.
package launch

import (
	"fmt"
	"io"
	"time"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/launch/hostfile"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Config describes a job.
type Config struct {
	Argv []string // the program and its arguments
	Env  []string // "NAME=value", for every rank
	Dir  string   // the ranks' directory, if not the current one

	Hosts    []hostfile.Host // none means this machine
	Layout   hostfile.Layout
	Simulate bool // run every host on this machine
	Bind     bool // tie each rank to a core
	Iface    string
	Network  job.Network // what is zero here is left to the variables

	Rsh          []string // the command that reaches another host, as in "ssh host command"
	RemoteShmrun string   // shmrun's path on other hosts, if not the same as here

	TagOutput bool
	Timeout   time.Duration // 0 means none

	Trace                  string // the file to write, if any
	Stats                  bool
	CPUProfile, MemProfile string  // the prefixes of file names, if any
	ProfileRanks           RankSet // who writes profiles
}

// place returns the hosts, and for each rank its host's position among them.
func (c *Config) place() ([]hostfile.Host, []int, error) {
	hosts := c.Hosts
	if len(hosts) == 0 {
		hosts = []hostfile.Host{{Name: "localhost", Slots: min(sys.UsableCPUs(), job.MaxRanksPerHost)}}
	}
	placed, err := hostfile.Place(hosts, c.Layout)
	return hosts, placed, err
}

// DryRun writes "rank host" for each rank, and starts nothing.
func DryRun(c *Config, w io.Writer) error {
	hosts, placed, err := c.place()
	if err != nil {
		return err
	}
	var text []byte
	for rank, h := range placed {
		text = fmt.Appendf(text, "%d %s\n", rank, hosts[h].Name)
	}
	_, err = w.Write(text)
	return err
}
