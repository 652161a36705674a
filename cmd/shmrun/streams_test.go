package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/launch/wire"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func init() {
	programs["fragments"] = func() {
		rank := os.Getenv("SHMCOMM_RANK")
		longest, _ := strconv.Atoi(os.Args[1])
		for _, line := range fragmentLines(rank, longest) {
			for ; len(line) > 700; line = line[700:] {
				fmt.Print(line[:700])
			}
			fmt.Println(line)
		}
		fmt.Print("last of ", rank)
	}
}

func fragmentLines(rank string, longest int) []string {
	lines := []string{strings.Repeat(rank, longest)}
	for i := range 20 {
		lines = append(lines, strings.Repeat(rank, 1000*i))
	}
	return lines
}

func TestLinesStayWholeThroughACrash(t *testing.T) {
	longest := jobtest.Rounds(200<<10, 1<<20)
	everywhere(t, func(t *testing.T, where []string) {
		// Rank 5 crashes once all have written.
		args := sh(append(where, "-n", "8", "-tag-output", "-wdir", t.TempDir()), `"$0" fragments $1; echo done >&2; touch $r
			[ $r = 5 ] || exec sleep 1000; until [ $(ls | wc -l) = 8 ]; do sleep 0.01; done; kill -SEGV $$`)
		result := jobtest.Run(t, append(args, jobtest.Self(), fmt.Sprint(longest))...)
		result.Ended(t, 139, "[7] done\n", "shmrun: rank 5", "SIGSEGV")
		var want []string
		for rank := range 8 {
			for _, line := range append(fragmentLines(fmt.Sprint(rank), longest), fmt.Sprint("last of ", rank)) {
				want = append(want, fmt.Sprintf("[%d] %s", rank, line))
			}
		}
		wantLines(t, result.Stdout, want...)
	})
}

func TestPromptShowsBeforeItIsAnswered(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		job := jobtest.Command(t, sh(append(where, "-n", "1"), `printf 'name? '; read name; printf "hello $name"`)...)
		keyboard, err := job.StdinPipe()
		if err != nil {
			t.Fatal(err)
		}
		job.Start().Await("name? ", 1)
		fmt.Fprintln(keyboard, "you")
		if got := job.Wait().Succeeded(t); got != "name? hello you" {
			t.Errorf("got %q", got)
		}
	})
}

func TestOnlyRankZeroReadsInput(t *testing.T) {
	input := make([]byte, jobtest.Rounds(2*wire.Window*wire.ChunkBytes, 10<<20))
	rand.NewChaCha8([32]byte{}).Read(input)
	everywhere(t, func(t *testing.T, where []string) {
		job := jobtest.Command(t, sh(append(where, "-n", "3"), `if [ $r = 0 ]; then cat; else wc -c >&2; fi`)...)
		job.Stdin = strings.NewReader(string(input))
		result := job.Run()
		if result.Code != 0 || result.Stderr != "0\n0\n" || sha256.Sum256([]byte(result.Stdout)) != sha256.Sum256(input) {
			t.Errorf("exit code %d, %d bytes of %d, and %q", result.Code, len(result.Stdout), len(input), result.Stderr)
		}
	})
}

// On two hosts, rank 3 is not the first of its own.
func TestAnyRankMayReadInputAndLeaveTheRest(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		input, err := os.Open(writeFile(t, "input", "a\nb\n"))
		if err != nil {
			t.Fatal(err)
		}
		defer input.Close()
		script := flags("-c", `"$@" sh -c 'read x; echo $SHMCOMM_RANK:$x'; cat`, "sh", jobtest.Shmrun(t), "-n", "4", "-stdin", "3")
		job := jobtest.Launcher(t, "sh", append(script, where...)...)
		job.Stdin = input
		wantLines(t, job.Run().Succeeded(t), "0:", "1:", "2:", "3:a", "b")
	})
}

func TestUnreadInputDoesNotHoldTheJob(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		job := jobtest.Command(t, append(where, "true")...)
		job.Stdin = rand.NewChaCha8([32]byte{})
		job.Run().Succeeded(t)
	})
}

func TestWhatRankZeroLeavesOfAFileIsTheNextCommands(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		for _, padding := range []int{0, 2 * wire.Window * wire.ChunkBytes} {
			input, err := os.Open(writeFile(t, "input", "a\nb\nc\n"+strings.Repeat("x", padding)))
			if err != nil {
				t.Fatal(err)
			}
			defer input.Close()
			script := flags("-c", `read x; "$@" true; "$@" sh -c 'read y; echo $y'; wc -c`, "sh", jobtest.Shmrun(t), "-n", "1")
			job := jobtest.Launcher(t, "sh", append(script, where...)...)
			job.Stdin = input
			wantLines(t, job.Run().Succeeded(t), "b", fmt.Sprint(2+padding))
		}
	})
}

func TestStdinNoneLeavesInputToTheNextCommand(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		loop := flags("-c", `while read x; do "$@" sh -c 'cat; echo $0' $x; done`, "sh", jobtest.Shmrun(t), "-stdin", "none", "-n", "1")
		job := jobtest.Launcher(t, "sh", append(loop, where...)...)
		job.Stdin = strings.NewReader("a\nb\nc\n")
		if got := job.Run().Succeeded(t); got != "a\nb\nc\n" {
			t.Errorf("got %q", got)
		}
		job = jobtest.Command(t, append(where, "-stdin", "none", "cat")...)
		job.Stdin = strings.NewReader("unread")
		if got := job.Run().Succeeded(t); got != "" {
			t.Errorf("rank 0 read %q", got)
		}
	})
}

func TestOutputIsAlsoAppendedToEachRanksLog(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		dir := filepath.Join(t.TempDir(), "new dir")
		jobtest.Run(t, append(where, "-n", "3", "-output", dir, "echo", "earlier")...).Succeeded(t)
		result := jobtest.Run(t, sh(append(where, "-n", "3", "-tag-output", "-output", dir), `printf "one\nof $r"; [ $r != 2 ] || echo bad >&2`)...)
		result.Ended(t, 0, "[2] bad")
		wantLines(t, result.Stdout, "[0] one", "[1] one", "[2] one", "[0] of 0", "[1] of 1", "[2] of 2")
		for name, want := range map[string]string{"0.out": "earlier\none\nof 0", "0.err": "", "2.out": "earlier\none\nof 2", "2.err": "bad\n"} {
			if got := readFile(t, filepath.Join(dir, name)); got != want {
				t.Errorf("%s holds %q, want %q", name, got, want)
			}
		}
	})
}

func TestALostCopyOfTheOutputFailsTheJob(t *testing.T) {
	dir := t.TempDir()
	jobtest.Run(t, sh(flags("-n", "1", "-output", dir, "-wdir", dir), "ln -sf /dev/full 0.out; echo result")...).Ended(t, 1, "0.out: no space left")
}

// startPiped starts a job whose standard output the test reads, or does not.
func startPiped(t *testing.T, args []string) (*jobtest.Job, *os.File) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	t.Cleanup(func() { r.Close() })
	job := jobtest.Command(t, args...)
	job.Stdout = w
	job.Start()
	if _, err := io.ReadFull(r, make([]byte, 100)); err != nil {
		t.Fatal(err)
	}
	return job, r
}

func TestClosedOutputEndsTheJobQuietly(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		job, output := startPiped(t, append(where, "-n", "3", "yes"))
		output.Close()
		if result := job.Wait(); result.Code != 141 || result.Stderr != "" {
			t.Errorf("exit code %d\n%v", result.Code, result)
		}
	})
}

func TestClosedOutputDoesNotHideAnEarlierFailure(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		defer w.Close()
		r.Close()
		// The answer to the second request shows that shmrun has had the first.
		job := jobtest.Command(t, sh(append(where, "-n", "1"), speak+`echo cmd=abort exitcode=3 >&7; pmi get_maxes; echo late; exec sleep 1000`)...)
		job.Stdout = w
		job.Run().Ended(t, 3, "aborted the job with code 3")
	})
}

func TestStalledReaderDoesNotDelayASignal(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		job, _ := startPiped(t, append(where, "-n", "3", "head", "-c", "1G", "/dev/urandom"))
		job.Signal(os.Interrupt)
		job.Wait().Ended(t, 130)
	})
}

func TestLostOutputFailsTheJob(t *testing.T) {
	job := jobtest.Command(t, "-n", "1", "echo", "result")
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer full.Close()
	job.Stdout = full
	job.Run().Ended(t, 1, "no space left")
}
