package compare

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/launch/bench/child"
	"github.com/shmcomm/shmcomm/internal/launch/bench/output"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

// One link is loaded by two ranks. The larger layouts tell one algorithm from another.
var layouts = []struct {
	hosts, ranksEach int
	buffer           int
	calls            []string
}{
	{2, 1, 8 * spec.MiB, slices.Concat(pairCalls, groupCalls)},
	{2, 4, 2 * spec.MiB, groupCalls},
	{6, 1, 2 * spec.MiB, groupCalls},
}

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
			ranks: ranks, hosts: hosts[:l.hosts], bound: !oneMachine, crowded: oneMachine, slow: true,
			group: "Several hosts", patience: 2, buffer: l.buffer, calls: l.calls,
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
