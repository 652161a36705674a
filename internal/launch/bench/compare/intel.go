package compare

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/shmcomm/shmcomm/internal/launch/bench/child"
)

const intelFamily = "intelmpi"

var intelVersion = regexp.MustCompile(`Intel\(R\) MPI Library.* Version (\d[\w.]*)`)

// intelIn looks only for the launcher, since Intel's runtime comes with no compiler.
func intelIn(ctx context.Context, bin string) []mpi {
	launcher := filepath.Join(bin, "mpiexec.hydra")
	banner, _ := child.Output(ctx, nil, launcher, "--version") // a missing one names no version
	if version := intelVersion.FindStringSubmatch(banner); version != nil {
		return []mpi{{family: intelFamily, version: version[1], launcher: launcher}}
	}
	return nil
}

// lendCompiler gives Intel MPI the mpicc of an MPICH, whose ABI it shares.
func lendCompiler(mpis []mpi) error {
	lender := slices.IndexFunc(mpis, func(m mpi) bool { return m.family == "mpich" })
	for i, m := range mpis {
		if m.family != intelFamily {
			continue
		}
		if lender < 0 {
			return errors.New(m.name() + " is built with MPICH's mpi.h: give an MPICH with another -mpi")
		}
		mpis[i].compiler = mpis[lender].compiler
	}
	return nil
}

// intelBuild compiles with the borrowed mpicc and links without it, so that the
// twin gets MPICH's header and Intel's library.
func (m mpi) intelBuild(source string) [][]string {
	libraries, object := filepath.Join(filepath.Dir(m.launcher), "..", "lib"), m.twin+".o"
	return [][]string{
		{m.compiler, "-O2", "-c", "-o", object, source},
		{cCompiler(), "-o", m.twin, object, "-L" + libraries, "-Wl,-rpath," + libraries, "-lmpi"},
	}
}

// intel runs only bound ranks on shared memory.
func intel(m mpi) contender {
	return contender{m.name(), func(s setting) (child.Job, bool) {
		args := slices.Concat([]string{m.launcher}, hydraOnThisHost, []string{"-n", strconv.Itoa(s.ranks), m.twin})
		env := []string{"I_MPI_FABRICS=shm", "I_MPI_HYDRA_IFACE=lo", "I_MPI_PIN=1", "I_MPI_PIN_DOMAIN=core",
			// The launcher looks for its proxies on PATH.
			"PATH=" + filepath.Dir(m.launcher) + string(os.PathListSeparator) + os.Getenv("PATH")}
		return child.Job{Args: args, Env: env, Ranks: s.ranks}, s.bound && !s.tcp && s.hosts == nil
	}}
}
