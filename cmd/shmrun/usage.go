package main

// usage fits a screen.
const usage = commonUsage + `
"shmrun -help-all" lists the other flags, and docs/shmrun.md is the manual.
`

const commonUsage = `usage: shmrun [flags] program [args] | shmrun bench [-h] | shmrun info
  shmrun -n 4 ./solver in.mtx           four ranks on this machine
  shmrun -H a:4,b:4 ./solver            eight ranks on two hosts, over ssh
  shmrun -n 1 ./boss : -n 4 ./worker    two programs in one job

  -n, -np N            ranks (default: the slots listed, else the usable CPUs)
  -H a:4,b:4           hosts and their slots; -hostfile FILE reads them
  -ppn N               ranks a host, in place of the slots
  -bind-to core        tie each rank to a core, or to an l3, numa or socket
  -simulate            run every host on this machine, with TCP between them
  -dry-run             print each rank's host and start nothing
  -x VAR[=value]       set or pass on a variable; -wdir DIR sets the directory
  -tag-output          start each line with [rank]
  -output DIR          also write DIR/RANK.out and DIR/RANK.err
  -encrypt=false       no TLS between hosts, for a network that you trust
  -grace 60s           time to save after SIGTERM or Ctrl-C (default 30s)
  -restarts N          start a failed job again, up to N times
  -keep-going          go on when a rank other than 0 dies
  -timeout 30s         show what each rank waits for, end the job, exit 124
  -stats               show calls, bytes and waiting for each rank at the end
`

const allUsage = commonUsage + `
  -map-by HOW          slot: fill each host in turn (default); node: deal one
                       rank at a time; seq: one rank for each entry, in order
  -cpus-per-rank N     tie each rank to N CPUs, and give it that GOMAXPROCS
  -iface NAME          the interface or subnet to use between hosts
  -ports 7000-7099     the only ports to listen on
  -rsh COMMAND         how to reach a host (default ssh, or srun under Slurm)
  -remote-shmrun PATH  shmrun on the other hosts (default: the same path)
  -stdin N             the rank that gets standard input (default 0), or none
  -stuck 10m           fail a job that stays deadlocked so long after its report
  -forward USR1        pass that signal to the ranks; USR2 always is
  -wrap '1,3=COMMAND'  start those ranks under a command, such as a debugger
  -trace FILE          write a timeline for Perfetto
  -cpuprofile PREFIX   write PREFIX.RANK.pprof; -memprofile does so for the heap
  -profile-ranks LIST  who is profiled: 0 (default), 1,4-7 or all

SHMCOMM_SECRET_FILE names a file, on every host, whose 16 bytes or more are mixed
into the job's secret. Set it under Slurm, where srun carries that secret in clear.
`

// lacking holds flags of mpirun and mpiexec that shmrun does not have, and what to do instead.
var lacking = []struct {
	flags  []string
	advice string
}{
	{[]string{"mca", "gmca", "omca", "pmixmca", "prtemca", "tune"}, "there are no components to choose; drop it, and use -iface to pick a network"},
	{[]string{"genv", "env", "genvlist", "envlist", "genvall", "envall"}, "use -x VAR=value or -x VAR"},
	{[]string{"N", "npernode", "pernode", "perhost", "ntasks-per-node"}, "use -ppn N"},
	{[]string{"c", "ntasks"}, "use -n N"},
	{[]string{"l", "prepend-rank", "label"}, "use -tag-output"},
	{[]string{"wd"}, "use -wdir DIR"},
	{[]string{"launcher", "launcher-exec", "bootstrap"}, "use -rsh COMMAND"},
	{[]string{"prefix", "launch-agent"}, "use -remote-shmrun PATH"},
	{[]string{"rank-by", "bynode", "byslot", "rankfile", "rf"}, "use -map-by slot, node or seq, and see the result with -dry-run"},
	{[]string{"display-map", "display", "display-allocation"}, "use -dry-run"},
	{[]string{"report-bindings", "bind-to-core", "cpu-set", "cpu-list", "use-hwthread-cpus"}, "use -bind-to core; taskset limits the CPUs that it picks from"},
	{[]string{"output-filename", "outfile-pattern"}, "use -output DIR"},
	{[]string{"app", "configfile"}, "list the programs on the command line: -n 1 a : -n 4 b"},
	{[]string{"cpus-per-proc", "cpus-per-task"}, "use -cpus-per-rank N"},
}
