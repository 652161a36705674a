package hostfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAllocations(t *testing.T) {
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "nodes")
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		return path
	}
	type env = map[string]string
	for _, c := range []struct {
		env  env
		want string // the scheduler and each rank's host, or part of the error
	}{
		{env{"SLURM_JOB_NODELIST": "n[1-2],m", "SLURM_TASKS_PER_NODE": "2(x2),1", "SLURM_JOB_CPUS_PER_NODE": "8(x3)"}, "Slurm n1n1n2n2m"},
		{env{"SLURM_JOB_NODELIST": "a,b", "SLURM_TASKS_PER_NODE": "1", "SLURM_JOB_CPUS_PER_NODE": "3,1"}, "Slurm aaab"},
		{env{"PBS_NODEFILE": file("a\r\nb\r\n\r\na\r\n")}, "PBS aab"},
		{env{"LSB_MCPU_HOSTS": "a 1 b 2 "}, "LSF abb"},
		{env{"LSB_DJOB_HOSTFILE": file("a\nb\nb\n")}, "LSF abb"},
		{env{"PE_HOSTFILE": file("a 2 all.q@a UNDEFINED\nb 1 all.q@b <NULL>\n")}, "Grid Engine aab"},
		{env{"SLURM_JOB_NODELIST": "a,b", "SLURM_TASKS_PER_NODE": "2(x99999999999)"}, "a number for each of its 2 nodes"},
		{env{"LSB_MCPU_HOSTS": "a 1 b"}, "LSB_MCPU_HOSTS: want a number of slots"},
		{env{"PBS_NODEFILE": file("") + ".absent"}, "no such file"},
	} {
		a, err := ReadAllocation(func(name string) string { return c.env[name] })
		if err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v gave %v; want %s", c.env, err, c.want)
		}
		if err == nil && a.Scheduler+" "+placement(&a.List, Layout{}) != c.want {
			t.Errorf("%v gave %+v; want %s", c.env, a, c.want)
		}
	}
	if a, err := ReadAllocation(func(string) string { return "" }); a != nil || err != nil {
		t.Errorf("with no variables, got %v, %v", a, err)
	}
}
