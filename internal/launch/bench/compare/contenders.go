package compare

import (
	"slices"
	"strconv"

	"github.com/shmcomm/shmcomm/internal/launch/bench/child"
)

// contender is a library, with the options that it is run with.
type contender struct {
	name string
	// job says how to launch it in a setting, if it takes part there.
	job func(setting) (child.Job, bool)
}

// ourName heads the column that the others are compared with.
const ourName = "shmcomm"

func ours(shmrun string) contender {
	return contender{ourName, func(s setting) (child.Job, bool) {
		flags := []string{"-n", strconv.Itoa(s.ranks)}
		if s.bound {
			flags = append(flags, "-bind-to", "core")
		}
		if s.networked() {
			flags = append(flags, "-encrypt="+strconv.FormatBool(s.encrypt))
		}
		if s.tcp {
			flags = append(flags, "-simulate", "-H", "a,b")
		}
		if s.hosts != nil {
			flags = append(flags, s.shmrunOnHosts()...)
		}
		return child.Shmrun(shmrun, s.ranks, flags...), true
	}}
}

func oursBound(shmrun string) contender {
	return contender{ourName + "-bound", func(s setting) (child.Job, bool) {
		s.bound = true
		j, _ := ours(shmrun).job(s)
		return j, s.againstSelf
	}}
}

// transport names the way between ranks as both Open MPI and UCX do.
func (s setting) transport() string {
	if s.tcp {
		return "self,tcp"
	}
	return "self,sm"
}

func (s setting) binding() string {
	if s.bound {
		return "core"
	}
	return "none"
}

// networkEnv keeps UCX and libfabric, which either MPI may be built on, to the
// setting's transport and to loopback.
func (s setting) networkEnv() []string {
	env := []string{"UCX_TLS=" + s.transport(), "UCX_NET_DEVICES=lo", "FI_PROVIDER=tcp", "FI_TCP_IFACE=lo"}
	if s.tcp {
		env = append(env, "TWIN_APART=1") // see openWindow in the twin
	}
	return env
}

// mpirun begins Open MPI's command line.
func (s setting) mpirun(m mpi) []string {
	args := []string{m.launcher, "--allow-run-as-root", "-n", strconv.Itoa(s.ranks), "--bind-to", s.binding()}
	if s.crowded {
		args = append(args, "--mca", "mpi_yield_when_idle", "1")
	}
	return args
}

// openMPI runs on this host, on its own messaging layer, "ob1", or on "ucx".
func openMPI(m mpi, pml string) contender {
	name := m.name()
	if pml == "ucx" {
		name += "-ucx"
	}
	return contender{name, func(s setting) (child.Job, bool) {
		args := s.mpirun(m)
		mca := func(name, value string) { args = append(args, "--mca", name, value) }
		mca("pml", pml)
		mca("btl", s.transport())
		mca("btl_tcp_if_include", "lo")
		if pml == "ucx" {
			// By default it declines to use UCX without a network card.
			mca("opal_common_ucx_tls", "any")
			mca("opal_common_ucx_devices", "any")
		}
		if s.tcp { // by default its windows would share memory
			mca("osc", map[string]string{"ob1": "rdma", "ucx": "ucx"}[pml])
		}
		if s.crowded {
			args = append(args, "--oversubscribe")
		}
		// UCX only adds to the same launcher's start-up, which takes seconds a round.
		takesPart := s.hosts == nil && !s.againstSelf && !(s.wholeLaunch && pml == "ucx")
		return child.Job{Args: append(args, m.twin), Env: s.networkEnv(), Ranks: s.ranks}, takesPart
	}}
}

// hydraOnThisHost keeps the launcher of MPICH and Intel MPI to loopback.
var hydraOnThisHost = []string{"-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"}

// mpich is left out of the crowded settings that make calls: its collectives spin,
// so each call there takes many time slices.
func mpich(m mpi) contender {
	return contender{m.name(), func(s setting) (child.Job, bool) {
		args := slices.Concat([]string{m.launcher}, hydraOnThisHost, []string{"-n", strconv.Itoa(s.ranks), "-bind-to", s.binding(), m.twin})
		env := s.networkEnv()
		if s.tcp {
			env = append(env, "MPIR_CVAR_NOLOCAL=1")
		}
		return child.Job{Args: args, Env: env, Ranks: s.ranks}, s.hosts == nil && !s.againstSelf && (!s.crowded || s.wholeLaunch)
	}}
}

// entrant is a contender in one setting.
type entrant struct {
	name string
	job  child.Job
}

// entrants lists who takes part in s. Crowded jobs are kept to the given CPUs.
func (s setting) entrants(contenders []contender, cpus []int) []entrant {
	var entrants []entrant
	for _, c := range contenders {
		if j, ok := c.job(s); ok {
			if s.crowded {
				j.CPUs = cpus
			}
			entrants = append(entrants, entrant{c.name, j})
		}
	}
	return entrants
}

// inTurn rotates the order with each round, so that the same entrant does not
// always run first.
func inTurn(entrants []entrant, round int) []entrant {
	first := round % len(entrants)
	return slices.Concat(entrants[first:], entrants[:first])
}
