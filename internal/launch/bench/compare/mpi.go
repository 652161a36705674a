package compare

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/shmcomm/shmcomm/internal/launch/bench/child"
)

//go:embed twin
var twinSource embed.FS

// mpi is an installation of Open MPI, MPICH or Intel MPI.
type mpi struct {
	family, version    string
	compiler, launcher string
	twin               string // where its build of the twin goes
}

func (m mpi) name() string { return m.family + "-" + m.version }

var versionPatterns = map[string]*regexp.Regexp{
	"openmpi": regexp.MustCompile(`\((?:Open MPI|OpenRTE)\) (\d[\w.]*)`),
	"mpich":   regexp.MustCompile(`HYDRA build details:\s+Version:\s+(\d[\w.]*)`),
}

// findPeers returns the contenders installed under the prefixes, or on PATH if
// there are none, whose names match wanted. It builds their twins in dir.
func findPeers(ctx context.Context, prefixes []string, wanted *regexp.Regexp, dir string, notes io.Writer) ([]contender, error) {
	installed, err := findMPIs(ctx, prefixes)
	if err != nil {
		return nil, err
	}
	if err := os.CopyFS(dir, twinSource); err != nil {
		return nil, err
	}
	var peers []contender
	var names []string
	for _, m := range installed {
		m.twin = filepath.Join(dir, m.name())
		variants := m.contenders(ctx)
		for _, c := range variants {
			names = append(names, c.name)
		}
		variants = slices.DeleteFunc(variants, func(c contender) bool { return !wanted.MatchString(c.name) })
		if len(variants) == 0 {
			continue
		}
		switch err := m.buildTwin(ctx, filepath.Join(dir, "twin", "twin.c")); {
		case err == nil:
			peers = append(peers, variants...)
		case len(prefixes) > 0:
			return nil, err
		default: // nobody asked for this one, and it may be installed without its headers
			fmt.Fprintf(notes, "leaving out %s: %v\n", m.name(), err)
		}
	}
	if len(peers) == 0 {
		return nil, fmt.Errorf("no peer is left to run; found %s", strings.Join(names, ", "))
	}
	return peers, nil
}

func findMPIs(ctx context.Context, prefixes []string) ([]mpi, error) {
	if len(prefixes) == 0 {
		if found := mpisIn(ctx, ""); len(found) > 0 {
			return found, nil
		}
		return nil, errors.New("no Open MPI or MPICH on PATH: install one with its mpicc, or give -mpi PREFIX")
	}
	var all []mpi
	for _, prefix := range prefixes {
		bin, err := filepath.Abs(filepath.Join(prefix, "bin"))
		if err != nil {
			return nil, err
		}
		found := append(mpisIn(ctx, bin), intelIn(ctx, bin)...)
		if len(found) == 0 {
			return nil, fmt.Errorf("-mpi %s: %s holds no working mpicc and mpiexec of Open MPI or MPICH, and no Intel MPI", prefix, bin)
		}
		for _, m := range found {
			if has(all, m) {
				return nil, fmt.Errorf("-mpi %s: %s is given twice", prefix, m.name())
			}
			all = append(all, m)
		}
	}
	return all, lendCompiler(all)
}

func has(mpis []mpi, m mpi) bool {
	return slices.ContainsFunc(mpis, func(other mpi) bool { return other.name() == m.name() })
}

// mpisIn looks in a folder, or on PATH if that is empty. Debian installs both
// families side by side, with a suffix each.
func mpisIn(ctx context.Context, bin string) []mpi {
	var found []mpi
	for _, suffix := range []string{".openmpi", ".mpich", ""} {
		compiler, compilerErr := exec.LookPath(filepath.Join(bin, "mpicc"+suffix))
		launcher, launcherErr := exec.LookPath(filepath.Join(bin, "mpiexec"+suffix))
		if compilerErr != nil || launcherErr != nil {
			continue
		}
		banner, _ := child.Output(ctx, nil, launcher, "--version") // a broken one names no version
		for family, pattern := range versionPatterns {
			if version := pattern.FindStringSubmatch(banner); version != nil {
				if m := (mpi{family: family, version: version[1], compiler: compiler, launcher: launcher}); !has(found, m) {
					found = append(found, m)
				}
			}
		}
	}
	return found
}

func (m mpi) contenders(ctx context.Context) []contender {
	switch m.family {
	case "mpich":
		return []contender{mpich(m)}
	case intelFamily:
		return []contender{intel(m)}
	}
	variants := []contender{openMPI(m, "ob1"), openMPIOnHosts(m, false), openMPIOnHosts(m, true)}
	// Leave UCX out only if the listing works and lacks it.
	components, err := child.Output(ctx, nil, filepath.Join(filepath.Dir(m.launcher), "ompi_info"))
	if err != nil || strings.Contains(components, "pml: ucx") {
		variants = append(variants, openMPI(m, "ucx"))
	}
	return variants
}

func (m mpi) buildTwin(ctx context.Context, source string) error {
	// A packaged mpicc may name the compiler of the machine that built it, and
	// may not tell the loader where its libraries are.
	libraries := filepath.Join(filepath.Dir(m.compiler), "..", "lib")
	var env []string
	for _, name := range []string{"OMPI_CC", "MPICH_CC"} {
		env = append(env, name+"="+cmp.Or(os.Getenv(name), cCompiler()))
	}
	steps := [][]string{{m.compiler, "-O2", "-Wl,-rpath," + libraries, "-o", m.twin, source}}
	if m.family == intelFamily {
		steps = m.intelBuild(source)
	}
	for _, step := range steps {
		if _, err := child.Output(ctx, env, step...); err != nil {
			return fmt.Errorf("building the C twin for %s: %w", m.name(), err)
		}
	}
	return nil
}

func cCompiler() string { return cmp.Or(os.Getenv("CC"), "cc") }
