package compare

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/launch/bench/child"
	"github.com/shmcomm/shmcomm/internal/launch/bench/output"
)

// linkRows load the one link between two ranks.
var linkRows = slices.Concat(
	rows(batched(pattern("window")), 8, 1000, 64_000),
	rows(batched(pattern("halo")), 8, 2000, 400_000),
	rows(batched(pattern("sendrecv")), 8),
	rows(batched(pattern("wildcard")), 8),
	rows(batched(pattern("allreduce")), 8_000_000),
)

// clusterRows tell one algorithm from another.
var clusterRows = slices.Concat(
	rows(batched(pattern("bcast")), 8),
	rows(batched(pattern("gather")), 8),
	rows(batched(pattern("allreduce")), 8, 8000, 300_000, 4_000_000),
	rows(batched(pattern("reduce")), 1_000_000),
	rows(batched(pattern("allgather")), 8),
	rows(batched(pattern("allgatherv")), 8),
	rows(batched(pattern("alltoall")), 8, 30_000),
	rows(batched(pattern("alltoallv")), 8),
	rows(batched(pattern("reducescatter")), 100_000),
	rows(batched(pattern("halo")), 2000),
	rows(batched(pattern("sendrecv")), 8),
)

var layouts = []struct {
	hosts, ranksEach int
	rows             []row
}{{2, 1, linkRows}, {2, 4, clusterRows}, {6, 1, clusterRows}}

// parseHosts reads the value of -H.
func parseHosts(list string) ([]string, error) {
	hosts := strings.Split(list, ",")
	for i, host := range hosts {
		switch {
		case host == "" || strings.Contains(host, ":"):
			return nil, output.Usagef("%q is not a host's name; give no slots, since the rows set them", host)
		case slices.Contains(hosts[:i], host):
			return nil, output.Usagef("%s is listed twice", host)
		}
	}
	if len(hosts) < 2 {
		return nil, output.Usagef("want at least 2 hosts")
	}
	return hosts, nil
}

// settingsOn has a setting for each layout that there are enough hosts for.
func settingsOn(hosts []string, oneMachine bool) []setting {
	var settings []setting
	for _, l := range layouts {
		if l.hosts > len(hosts) {
			continue
		}
		ranks := l.hosts * l.ranksEach
		settings = append(settings, setting{
			name: fmt.Sprintf("%dx%d", l.hosts, l.ranksEach), title: fmt.Sprintf("%d ranks on %d hosts", ranks, l.hosts),
			ranks: ranks, hosts: hosts[:l.hosts], bound: !oneMachine, crowded: oneMachine, patience: 4, rows: l.rows,
		})
	}
	return settings
}

func (s setting) ranksEach() string { return strconv.Itoa(s.ranks / len(s.hosts)) }

// slots lists the hosts as both launchers' -H takes them.
func (s setting) slots() string {
	return strings.Join(s.hosts, ":"+s.ranksEach()+",") + ":" + s.ranksEach()
}

// shmrunOnHosts is the last of shmrun's arguments before the program.
func (s setting) shmrunOnHosts() []string {
	args := []string{"-H", s.slots()}
	if s.crowded {
		// shmrun takes each host for a machine of its own, and overrides -x for this variable.
		args = append(args, "env", fmt.Sprintf("%s=%d,%d", job.EnvCPUs, crowdedCPUs, s.ranks))
	}
	return args
}

// openMPIOnHosts runs with flat collectives, or with han, its two-level component.
func openMPIOnHosts(m mpi, han bool) contender {
	name, collectives := m.name()+"-flat", []string{"--mca", "coll", "^han"}
	if han {
		name, collectives = m.name()+"-han", []string{"--mca", "coll_han_priority", "100"}
	}
	return contender{name, func(s setting) (child.Job, bool) {
		if s.hosts == nil {
			return child.Job{}, false
		}
		// Versions 4 and 5 both know shared memory as vader.
		args := slices.Concat(s.mpirun(m), collectives, []string{"--mca", "pml", "ob1", "--mca", "btl", "self,vader,tcp",
			"-H", s.slots(), "--map-by", "ppr:" + s.ranksEach() + ":node", m.twin})
		return child.Job{Args: args, Ranks: s.ranks}, true
	}}
}
