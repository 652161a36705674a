package job

import (
	"strconv"
	"strings"
)

// firstSpecialStep is where Slurm numbers batch scripts and salloc's shell,
// which are single processes however many tasks their job may run.
const firstSpecialStep = 0xfffffff0

// IsSlurmTask reports whether this process is one of the tasks that srun started
// together, or descends from one. A step's variables alone do not show that: a
// shell under "srun --pty" has them, and so has a job submitted from a step.
func IsSlurmTask(getenv func(string) string) bool {
	if step, err := strconv.ParseUint(getenv("SLURM_STEP_ID"), 10, 32); err != nil || step >= firstSpecialStep {
		return false
	}
	if getenv("SLURM_PROCID") != "0" { // a script or a shell is always task 0
		return true
	}
	task, _ := strconv.Atoi(getenv("SLURM_TASK_PID"))
	// The program that "srun --pty" runs has this variable too, and so has any step
	// started from its shell.
	typedInShell := getenv("SLURM_PTY_PORT") != "" && (task == 0 || isCommandOfShell(task))
	return !typedInShell && !contradictsStep(getenv) && !isBatchScript(task)
}

// contradictsStep reports whether task 0 is alone on a node where its step has
// several. That shows a batch script even where Slurm's processes are hidden.
func contradictsStep(getenv func(string) string) bool {
	counts := SlurmCounts(getenv("SLURM_STEP_TASKS_PER_NODE"))
	node, err := strconv.Atoi(getenv("SLURM_NODEID"))
	return getenv("SLURM_GTIDS") == "0" && err == nil && node == 0 && len(counts) > 0 && counts[0] > 1
}

// SlurmCounts reads a number for each node, as in "4(x2),3". It returns nil for
// any other text.
func SlurmCounts(text string) []int {
	var counts []int
	for part := range strings.SplitSeq(strings.TrimSpace(text), ",") {
		number, times, repeated := strings.Cut(strings.TrimSuffix(part, ")"), "(x")
		if !repeated {
			times = "1"
		}
		count, badCount := strconv.Atoi(number)
		nodes, badNodes := strconv.Atoi(times)
		if badCount != nil || badNodes != nil || count < 0 || nodes < 1 || nodes > MaxRanks-len(counts) {
			return nil
		}
		for range nodes {
			counts = append(counts, count)
		}
	}
	return counts
}
