//go:build cluster && linux

package cluster

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func solver() []string {
	if matrix := os.Getenv("SHMCOMM_TEST_MATRIX"); matrix != "" {
		return []string{cg, matrix}
	}
	return []string{cg}
}

// checkSolved wants one answer: ranks that each ran alone would give several.
func checkSolved(t *testing.T, output string) {
	t.Helper()
	found := regexp.MustCompile(`max error (\S+)`).FindAllStringSubmatch(output, -1)
	if len(found) != 1 {
		t.Fatalf("want one answer, got:\n%s", output)
	}
	t.Log(found[0][0])
	if maxError, err := strconv.ParseFloat(found[0][1], 64); err != nil || !(maxError < 1e-6) {
		t.Errorf("the answer is wrong:\n%s", output)
	}
}

// A place is what "probe where" prints for a rank.
type place struct {
	Rank, Size, Hosts int
	Dir, Note         string
	Args              []string
}

func checkPlaces(t *testing.T, output string, size, hosts int) (places []place) {
	t.Helper()
	for line := range strings.Lines(output) {
		var p place
		if json.Unmarshal([]byte(line), &p) == nil && p.Size == size && p.Hosts == hosts {
			places = append(places, p)
		}
	}
	if len(places) != size {
		t.Fatalf("want %d ranks on %d hosts, got:\n%s", size, hosts, output)
	}
	return places
}

func forEachLauncher(t *testing.T, f func(*testing.T, launcher)) {
	for _, l := range launchers {
		t.Run(l.name, func(t *testing.T) {
			need(t, l.needs)
			f(t, l)
		})
	}
}

func TestSolver(t *testing.T) {
	forEachLauncher(t, func(t *testing.T, l launcher) {
		checkPlaces(t, start(t, words(l.command, probe, "where")).succeeds(), 4, l.hosts)
		checkSolved(t, start(t, words(l.command, solver()...)).succeeds())
	})
}

func TestAKilledRankEndsTheJob(t *testing.T) {
	forEachLauncher(t, func(t *testing.T, l launcher) {
		job := start(t, words(l.command, probe, "reduce"))
		pids := job.processes(4)
		syscall.Kill(pids[2], syscall.SIGKILL)
		// What is printed depends on whether the launcher or a rank notices first.
		if job.exitCode() == 0 {
			job.fatal("the job succeeded")
		}
		job.leavesNone(pids)
	})
}

func TestAKilledLauncherLeavesNoRank(t *testing.T) {
	forEachLauncher(t, func(t *testing.T, l launcher) {
		// The shell hides the launcher from the rank, and outlives it.
		job := start(t, words(l.command, "sh", "-c", `"$0" wait; exit`, probe))
		pids := job.processes(4)
		job.cmd.Process.Kill()
		job.leavesNone(pids)
	})
}

func TestARanksChildIsAlone(t *testing.T) {
	forEachLauncher(t, func(t *testing.T, l launcher) {
		output := start(t, words(l.command, probe, "run", probe, "where")).succeeds()
		if strings.Count(output, `"Size":1}`) != 4 {
			t.Errorf("want four worlds of one, got:\n%s", output)
		}
	})
}

func TestLaunchersNest(t *testing.T) {
	need(t, startSlurm)
	for _, outer := range []string{"shmrun -n 1", "mpiexec.hydra -n 1", "srun -n 1", "srun --mpi=pmi2 -n 1"} {
		for _, inner := range []string{"shmrun -n 4", "mpiexec.hydra -launcher fork -hosts localhost -n 4"} {
			t.Run(outer+" "+inner, func(t *testing.T) {
				command := slices.Concat(words(outer, probe, "run"), words(inner, probe, "where"))
				checkPlaces(t, start(t, command).succeeds(), 4, 1)
			})
		}
	}
}

func TestBatchScripts(t *testing.T) {
	need(t, startSlurm)
	for _, tc := range []struct {
		script      string
		size, hosts int
	}{
		{"", 1, 1},
		{"srun --mpi=pmi2", 4, 2},
		{"shmrun -n 3", 3, 1},
		{"shmrun -n 4", 4, 2},
		{"shmrun -n 9", 9, 2},
		{"mpiexec.hydra", 4, 2},
	} {
		t.Run(tc.script, func(t *testing.T) {
			log := t.TempDir() + "/log"
			start(t, words("sbatch --wait -N 2 -n 4 -o", log, "--wrap", tc.script+" "+probe+" where")).succeeds()
			output, _ := os.ReadFile(log)
			checkPlaces(t, string(output), tc.size, tc.hosts)
		})
	}
}

func TestAJobThatCannotBeJoinedGetsAdvice(t *testing.T) {
	need(t, startSlurm)
	start(t, words("srun -N 2 -n 2", probe, "where")).fails("srun --mpi=pmi2")
	start(t, words("mpiexec.hydra -pmi-port -n 2", probe, "where")).fails("cannot join a job started by")
}

func TestTextCrossesSSHAsTyped(t *testing.T) {
	need(t, startSSH)
	const text = `a b 'c' "d" $HOME; $(true) \ *`
	folder := t.TempDir() + "/" + text
	if err := os.Mkdir(folder, 0o755); err != nil {
		t.Fatal(err)
	}
	args := []string{text, "", "two\nlines", "-n"}
	command := append(words("shmrun -H a,b,c -wdir", folder, "-x", "NOTE="+text, probe, "where"), args...)
	for _, p := range checkPlaces(t, start(t, command).succeeds(), 3, 3) {
		if p.Dir != folder || p.Note != text || !slices.Equal(p.Args, args) {
			t.Errorf("rank %d got %+v", p.Rank, p)
		}
	}
	start(t, words("shmrun -H -oSomething", probe, "where")).fails("-oSomething")
	start(t, words("shmrun -H a,b /no/such/program")).fails("/no/such/program")
}

func TestAnMPICHProgramRunsUnderShmrun(t *testing.T) {
	program := inDir("sum")
	if err := shell(`mpicc.mpich -o "$1" testdata/sum.c`, program); err != nil {
		t.Fatal(err)
	}
	output := start(t, words("shmrun -n 3", program)).succeeds()
	for rank := range 3 {
		if want := fmt.Sprintf("rank %d of 3: sum 6\n", rank); !strings.Contains(output, want) {
			t.Errorf("want %q in:\n%s", want, output)
		}
	}
}
