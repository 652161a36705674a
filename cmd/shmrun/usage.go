package main

const usage = `usage: shmrun [flags] program [args] | shmrun bench [-h] | shmrun info
  shmrun -n 4 ./solver in.mtx           four ranks on this machine
  shmrun -H a:4,b:4 ./solver            eight ranks on two hosts, over ssh
  shmrun -timeout 30s -stats ./solver   explain a hang, name a slow rank

  -n, -np N            ranks (default: the slots listed, else the usable CPUs)
  -H a:4,b:4           hosts and their slots; -hostfile FILE reads them
  -ppn N               ranks a host, in place of the slots
  -map-by slot|node    fill each host in turn (default), or deal one at a time
  -bind-to none|core   tie each rank to a core (default none)
  -simulate            run every host on this machine, with TCP between them
  -dry-run             print each rank's host and start nothing
  -x VAR[=value]       set or pass on a variable; -wdir DIR sets the directory
  -tag-output          start each line with [rank]
  -iface NAME          the network to use; -ports 7000-7099 the ports to open
  -encrypt             TLS between hosts, with no certificate to make
  -rsh COMMAND         how to reach a host (default ssh)
  -remote-shmrun PATH  shmrun on the other hosts (default: the same path)
  -timeout 30s         show what each rank waits for, end the job, exit 124
  -stats               show calls, bytes and waiting for each rank at the end
  -trace FILE          write a timeline for Perfetto
  -cpuprofile PREFIX   write PREFIX.RANK.pprof; -memprofile does so for the heap
  -profile-ranks LIST  who is profiled: 0 (default), 1,4-7 or all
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
	{[]string{"rank-by", "bynode", "byslot", "rankfile", "rf"}, "use -map-by slot or -map-by node, and see the result with -dry-run"},
	{[]string{"display-map", "display", "display-allocation"}, "use -dry-run"},
	{[]string{"report-bindings", "bind-to-core", "cpu-set", "cpu-list", "use-hwthread-cpus"}, "use -bind-to core; taskset limits the CPUs that it picks from"},
	{[]string{"output", "output-filename", "outfile-pattern"}, `redirect in a shell: sh -c 'program >out.$SHMCOMM_RANK'`},
	{[]string{"app", "configfile"}, "a job runs one program; choose in it by rank, or in a script by $SHMCOMM_RANK"},
	{[]string{"stdin"}, "standard input always goes to rank 0"},
}
