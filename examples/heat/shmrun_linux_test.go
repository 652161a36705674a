package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func TestMain(m *testing.M) { jobtest.Main(m, map[string]func(){"heat": announcedMain}) }

// lastAttempt names a variable. Ranks of earlier attempts stay to be killed, however
// soon they finish. They also leave it the last step, and so a save: a kill may keep
// one that has taken effect from removing the files of the one before.
const lastAttempt = "HEAT_LAST_ATTEMPT"

const restartedSteps = 1500

func announcedMain() {
	attempt := os.Getenv("SHMCOMM_ATTEMPT")
	fmt.Printf("attempt %s has process %d\n", attempt, os.Getpid())
	doomed := attempt < os.Getenv(lastAttempt)
	if doomed {
		os.Args = append(os.Args, "-steps", fmt.Sprint(restartedSteps-1))
	}
	main()
	if doomed {
		time.Sleep(time.Hour)
	}
}

// heat runs four ranks on two hosts.
func heat(t *testing.T, flags, dir string, steps, every int) *jobtest.Job {
	return jobtest.Command(t, slices.Concat(strings.Fields("-simulate -H a:2,b:2 "+flags), []string{
		jobtest.Self(), "heat", "-size", "64", "-steps", fmt.Sprint(steps), "-every", fmt.Sprint(every),
		"-checkpoint", dir, "-o", filepath.Join(dir, "heat.png"),
	})...)
}

func manifest(dir string) string {
	text, _ := os.ReadFile(filepath.Join(dir, "manifest.json"))
	return string(text)
}

func wantUndisturbed(t *testing.T, dir string, steps int) {
	t.Helper()
	undisturbed := t.TempDir()
	heat(t, "", undisturbed, steps, steps).Run().Succeeded(t)
	for _, name := range []string{"heat.png", "temperature-*.npy"} {
		if !bytes.Equal(read(t, filepath.Join(undisturbed, name)), read(t, filepath.Join(dir, name))) {
			t.Errorf("%s differs", name)
		}
	}
}

func TestRestartsCarryItThroughThreeKills(t *testing.T) {
	const steps, kills = restartedSteps, 3
	dir := t.TempDir()
	job := heat(t, "-restarts 5", dir, steps, 50)
	job.Env = append(job.Env, fmt.Sprint(lastAttempt, "=", kills))
	job.Start()
	for attempt := range kills {
		prefix := fmt.Sprintf("attempt %d has process ", attempt)
		job.Await(prefix, 4)
		job.Await("going on from step", attempt)
		before := manifest(dir)
		job.Until("progress", func() bool { return manifest(dir) != before || strings.Contains(job.Output().Stdout, "wrote") })
		time.Sleep(rand.N(20 * time.Millisecond)) // to any point of a step or of a save
		var victim int
		if _, err := fmt.Sscan(strings.Split(job.Output().Stdout, prefix)[1+rand.N(4)], &victim); err != nil {
			t.Fatal(err)
		}
		if err := syscall.Kill(victim, syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
	}
	result := job.Wait()
	result.Ended(t, 0, "killed by SIGKILL", "restart 3 of 5")
	if strings.Count(result.Stdout, "going on from step") != kills {
		t.Errorf("an attempt started afresh\n%v", result)
	}
	wantUndisturbed(t, dir, steps)
}

func TestSIGTERMGivesACheckpointAndACleanEnd(t *testing.T) {
	const endless = 1 << 30
	dir := t.TempDir()
	heat(t, "", dir, 1, 1).Run().Succeeded(t)
	job := heat(t, "-restarts 5", dir, endless, endless).Start()
	job.Await("going on from step 1\n", 1)
	job.Signal(syscall.SIGTERM)
	result := job.Wait()
	_, said, _ := strings.Cut(result.Stdout, "saved step ")
	var step int
	if _, err := fmt.Sscan(said, &step); err != nil || result.Code != 143 || result.Stderr != "shmrun: the job was ended by SIGTERM\n" {
		t.Fatalf("exit code %d\n%v", result.Code, result)
	}
	if out := heat(t, "", dir, step+20, endless).Run().Succeeded(t); !strings.Contains(out, fmt.Sprintln("going on from step", step)) {
		t.Errorf("after a stop at step %d:\n%s", step, out)
	}
	wantUndisturbed(t, dir, step+20)
}

func TestStoppingOneRankIsNoSuccess(t *testing.T) {
	const endless = 1 << 30
	dir := t.TempDir()
	heat(t, "", dir, 1, 1).Run().Succeeded(t)
	job := heat(t, "-restarts 1", dir, endless, endless).Start()
	const prefix = "attempt 0 has process "
	job.Await("going on from step 1\n", 1)
	var rank int
	if _, err := fmt.Sscan(strings.Split(job.Output().Stdout, prefix)[1], &rank); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Kill(rank, syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	job.Await("going on from step", 2)
	job.Signal(os.Interrupt)
	result := job.Wait()
	result.Ended(t, 130, "exited with code 143", "restart 1 of 1")
	if strings.Count(result.Stdout, "going on from step 1\n") != 1 || !strings.HasSuffix(result.Stderr, "the job was ended by SIGINT\n") {
		t.Error(result)
	}
}
