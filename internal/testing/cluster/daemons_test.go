//go:build cluster && linux

package cluster

import (
	"fmt"
	"os"
	"sync"
	"testing"
)

// daemonFunctions are shared by the scripts below. A daemon has its host's name.
const daemonFunctions = `
	cd "$` + dirVariable + `"
	daemon() {
		host=$1; shift
		command -v "$1"
		nsenter --net=/run/netns/$host unshare --uts sh -c 'hostname $0; exec "$@"' $host "$@" >>daemons.log 2>&1 &
	}
	eventually() {
		for try in $(seq 300); do "$@" && return; sleep 0.1; done
		cat daemons.log; return 1
	}
`

// startSSH makes plain "ssh a" work.
var startSSH = sync.OnceValue(func() error {
	return shell(daemonFunctions+`
		mkdir /run/sshd
		for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key-key; done
		echo "* $(cat host-key.pub)" >known-hosts
		printf '%s\n' "IdentityFile $PWD/user-key" "UserKnownHostsFile $PWD/known-hosts" \
			"BatchMode yes" "KexAlgorithms curve25519-sha256" >ssh-config
		mount --bind ssh-config /etc/ssh/ssh_config
		printf '%s\n' "HostKey $PWD/host-key" "AuthorizedKeysFile $PWD/user-key.pub" \
			"StrictModes no" "PidFile none" "SetEnv HOME=$PWD" >sshd-config
		for host; do daemon $host /usr/sbin/sshd -D -e -f "$PWD/sshd-config"; done
		# Host c is also a jump host that takes few handshakes at once.
		daemon c /usr/sbin/sshd -D -e -f "$PWD/sshd-config" -p 2200 -o MaxStartups=3
		eventually ssh -p 2200 c true
		for host; do eventually ssh $host true; done`, hosts...)
})

const slurmConfig = `ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthInfo=socket=/run/munge-socket
StateSaveLocation=/run/slurm-state
SlurmdSpoolDir=/run/slurm-%n
# The PMIx plugin makes a folder here, with the same name on every node.
TmpFS=/run/slurm-%n
SlurmdPidFile=/run/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
# Only the backfill scheduler starts a heterogeneous job.
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,bf_interval=1
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
GresTypes=gpu
NodeName=a,b,c CPUs=16 Gres=gpu:4
PartitionName=all Nodes=ALL Default=YES State=UP
`

var startSlurm = sync.OnceValue(func() error {
	os.Setenv("SLURM_CONF", inDir("slurm.conf"))
	if err := os.WriteFile(inDir("slurm.conf"), []byte(slurmConfig), 0o644); err != nil {
		return err
	}
	return shell(daemonFunctions+`
		for program in munged slurmctld sinfo; do command -v $program; done
		# Slurm takes any device for a GPU.
		for gpu in 0 1 2 3; do mknod /run/gpu$gpu c 1 3; done
		echo 'Name=gpu File=/run/gpu[0-3]' >gres.conf
		(umask 077; head -c 128 /dev/urandom >munge-key)
		munged -F -f --key-file="$PWD/munge-key" --socket=/run/munge-socket \
			--pid-file=/run/munge.pid --seed-file=/run/munge.seed >>daemons.log 2>&1 &
		eventually test -S /run/munge-socket
		slurmctld -D >>daemons.log 2>&1 &
		eventually sinfo
		for host; do daemon $host slurmd -D; done
		idle() { test "$(sinfo -h -o '%D %t')" = "$1 idle"; }
		eventually idle $#`, hosts...)
})

func need(t *testing.T, start func() error) {
	t.Helper()
	if start == nil {
		return
	}
	if err := start(); err != nil {
		t.Fatal(err)
	}
}

// A launcher is a way to start four ranks.
type launcher struct {
	name    string
	needs   func() error
	command string
	hosts   int
}

const (
	mpirunFlags = " --allow-run-as-root -n 4"
	mpirunHere  = " --oversubscribe" // with hosts listed, it would let version 5 put every rank on the first
	mpirunHosts = " -H a:2,b,c -x SHMCOMM_ADDR -x SHMCOMM_SECRET"
	secret      = "SHMCOMM_SECRET=a-secret-for-tests-only"
)

// Debian has Open MPI 4. Version 5 has another launcher, PRRTE, under the same name.
var mpirun4, mpirun5 = "mpirun.openmpi" + mpirunFlags, fromConda("mpirun") + mpirunFlags

func meetAt(port int) string { return fmt.Sprintf("env SHMCOMM_ADDR=a:%d %s ", port, secret) }

var launchers = []launcher{
	{"shmrun over ssh", startSSH, "shmrun -H a:2,b,c", 3},
	{"mpiexec", nil, "mpiexec.hydra -n 4", 1},
	{"mpiexec over ssh", startSSH, "mpiexec.hydra -hosts a,b,c -n 4", 3},
	{"mpirun 4", nil, mpirun4 + mpirunHere, 1},
	{"mpirun 4 over ssh", startSSH, meetAt(7001) + mpirun4 + mpirunHosts, 3},
	{"mpirun 5", nil, mpirun5 + mpirunHere, 1},
	{"mpirun 5 over ssh", startSSH, meetAt(7003) + mpirun5 + mpirunHosts, 3},
	{"srun with PMI", startSlurm, "srun --mpi=pmi2 -N 1 -n 4", 1},
	{"srun with PMI on three nodes", startSlurm, "srun --mpi=pmi2 -N 3 -n 4", 3},
	{"srun with PMIx", startSlurm, "srun --mpi=pmix -N 1 -n 4", 1},
	{"srun with PMIx on three nodes", startSlurm, meetAt(7004) + "srun --mpi=pmix -N 3 -n 4", 3},
	{"srun", startSlurm, "srun -N 1 -n 4", 1},
	{"srun on three nodes", startSlurm, meetAt(7002) + "srun -N 3 -n 4", 3},
}
