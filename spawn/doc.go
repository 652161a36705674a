// Package spawn runs ranks without shmrun, for a program that ships as one file.
// The program's own process is rank 0, and copies of its executable are the rest:
//
//	func main() {
//		spawn.Worker(work) // first: a worker goes no further
//		flag.Parse()
//		if err := spawn.Run(context.Background(), 8, lead); err != nil {
//			log.Fatal(err)
//		}
//	}
//
// In a test, call [Worker] first in TestMain.
//
// # Workers
//
// A worker has the arguments, environment, directory, [os.Stdout] and [os.Stderr]
// that the process has at the call of [Run], and an empty standard input. It runs
// the same executable even if the file has since been replaced or deleted. It shares
// no variable with rank 0, so send it what it needs. Unless the environment sets
// GOMAXPROCS, it takes its share of the CPUs, as under shmrun.
//
// Workers outlive SIGINT, so that rank 0 decides what Ctrl-C means: give Run a context
// from [os/signal.NotifyContext], or finish in order. They die with rank 0's process,
// however that ends, and leave no file. Their own children may outlive that.
//
// # Failure
//
// A rank fails by returning an error, panicking, aborting or dying. The first failure,
// or the end of Run's context, aborts the job: every rank's context ends, and its
// calls fail. A worker then has most of a second to return, and one that stays is
// killed within seconds, with its process group. So a job does not outlive a death,
// but Run may be called again.
//
// A rank that returns nil leaves the job, and calls that still need it fail. Tell
// workers to finish before rank 0 returns. Nothing reports a deadlock: package
// commtest does that.
//
// # The calling process
//
// Run may be called from several goroutines at once, and in a rank of another job,
// even in a worker. Each call is a job of its own. The variables that tune the
// library apply to it, but no launcher's flags do.
//
// Run catches no signal, and leaves the process as it was, but for raising a
// GOMAXPROCS of 1 to 2. Nor does it let workers read the process's memory where Yama
// forbids that, so there rank 0's large messages are copied twice.
//
// # Limits
//
// A job has at most 1,024 ranks, all on this host. Workers need Linux, with /proc.
// On other systems Worker returns, Run works for one rank, and more are
// [errors.ErrUnsupported].
package spawn
