package spawn_test

import (
	"context"
	"os"
	"os/exec"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
	"github.com/shmcomm/shmcomm/spawn"
)

func init() {
	programs["spawn 8"] = func() { must(spawn.Run(context.Background(), 8, sum)) }
	programs["rank"] = func() { comm.Main(sum) }
}

// Each row starts 8 ranks of this binary, has them add a number, and waits for their end.
// "Program" also counts the start of rank 0's process, as "shmrun" does.
func BenchmarkStartAndEnd(b *testing.B) {
	b.Setenv(envPart, "sum")
	command := func(argv ...string) func() error {
		return func() error {
			cmd := exec.Command(argv[0], argv[1:]...)
			cmd.Stderr = os.Stderr
			return cmd.Run()
		}
	}
	for _, row := range []struct {
		name string
		job  func() error
	}{
		{"Run", func() error { return spawn.Run(b.Context(), 8, sum) }},
		{"Program", command(jobtest.Self(), "spawn 8")},
		{"shmrun", command(jobtest.Shmrun(b), "-n", "8", jobtest.Self(), "rank")},
	} {
		b.Run(row.name, func(b *testing.B) {
			for b.Loop() {
				if err := row.job(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
