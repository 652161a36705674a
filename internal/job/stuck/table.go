package stuck

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/job/control"
)

const (
	maxUnmerged   = 16 // the largest job whose table gives every rank its own lines
	maxCycleSteps = 12 // a longer cycle is shown by its two ends
)

// A row is one line of the table, for all ranks that do the same.
type row struct {
	cells   string
	ranks   []int
	longest time.Duration // negative if the ranks are not in a call
}

// NotInACall is why a rank that has answered shows no call.
const NotInACall = "not in a call"

// Table says what a job's ranks are doing, from the states that are known. Idle says why a rank shows no call.
func Table(size int, answers map[int]*control.Message, idle func(rank int) string) string {
	var rows []*row
	byCells := map[string]*row{}
	add := func(rank int, cells string, waited time.Duration) {
		r := byCells[cells]
		if r == nil || size <= maxUnmerged {
			r = &row{cells: cells, longest: waited}
			rows = append(rows, r)
			byCells[cells] = r
		}
		r.ranks = append(r.ranks, rank)
		r.longest = max(r.longest, waited)
	}
	for rank := range size {
		answer := answers[rank]
		if answer == nil || len(answer.Waits) == 0 {
			add(rank, idle(rank), -1)
			continue
		}
		for _, w := range answer.Waits {
			peer := "any"
			if w.Peer >= 0 {
				peer = strconv.Itoa(w.Peer)
			} else if w.Collective > 0 {
				peer = "-"
			}
			add(rank, strings.Join([]string{w.Call, w.Comm, peer, cmp.Or(w.Tag, "-")}, "\t"), w.For)
		}
	}

	lines := []string{"rank\tcall\tcommunicator\tpeer\ttag\twaiting"}
	for _, r := range rows {
		ranks := job.RankSpans(slices.Compact(r.ranks))
		if r.longest < 0 {
			lines = append(lines, fmt.Sprintf("%s\t(%s)\t\t\t\t", ranks, r.cells))
		} else {
			lines = append(lines, fmt.Sprintf("%s\t%s\t%v", ranks, r.cells, Rounded(r.longest)))
		}
	}
	needs, late := needsOf(size, answers)
	return Align(lines) + late + describeCycle(needs) + unreceived(size, answers) + whereabouts(size, answers)
}

// unreceived lists messages that have come and that no receive has matched.
func unreceived(size int, answers map[int]*control.Message) string {
	var text strings.Builder
	var unlisted []int
	for rank, listed := 0, 0; rank < size; rank++ {
		switch a := answers[rank]; {
		case a == nil || len(a.Unreceived) == 0:
		case listed == maxUnmerged:
			unlisted = append(unlisted, rank)
		default:
			listed++
			for _, message := range a.Unreceived {
				fmt.Fprintf(&text, "rank %d has not received %s\n", rank, message)
			}
			if a.MoreUnreceived > 0 {
				fmt.Fprintf(&text, "rank %d has not received %d more\n", rank, a.MoreUnreceived)
			}
		}
	}
	if len(unlisted) > 0 {
		fmt.Fprintf(&text, "messages also lie unreceived at %s\n", job.RankPhrase(unlisted))
	}
	return text.String()
}

// whereabouts gives each rank's place in the program. Of ranks whose lines are merged, it names the first's process.
func whereabouts(size int, answers map[int]*control.Message) string {
	var rows []*row
	byPlaces := map[string]*row{}
	for rank := range size {
		if a := answers[rank]; a != nil && len(a.Places) > 0 {
			places := strings.Join(a.Places, "; and ")
			if byPlaces[places] == nil || size <= maxUnmerged {
				byPlaces[places] = &row{cells: places}
				rows = append(rows, byPlaces[places])
			}
			byPlaces[places].ranks = append(byPlaces[places].ranks, rank)
		}
	}
	var text strings.Builder
	for _, r := range rows {
		text.WriteString(job.RankPhrase(r.ranks))
		if a := answers[r.ranks[0]]; a.Process != 0 {
			fmt.Fprintf(&text, " (pid %d on %s%s)", a.Process, a.Host, strings.Repeat(", ...", min(len(r.ranks)-1, 1)))
		}
		fmt.Fprintf(&text, ": at %s\n", r.cells)
	}
	return text.String()
}

// needsOf lists the ranks that each rank cannot go on without, and says in words
// who is late for each collective.
func needsOf(size int, answers map[int]*control.Message) (needs [][]int, late string) {
	absent := absences{}
	needs = make([][]int, size)
	for rank := range size {
		if answers[rank] == nil {
			continue
		}
		for _, w := range answers[rank].Waits {
			var needed []int
			if key, ok := collectiveOf(w); ok {
				_, known := absent[key]
				if needed = absent.at(w, answers); !known && len(needed) > 0 {
					late += fmt.Sprintf("not arrived at collective %d of %s: %s\n", w.Collective, w.Comm, job.RankPhrase(needed))
				}
			} else if w.Peer >= 0 {
				needed = []int{w.Peer}
			}
			if needs[rank] == nil {
				needs[rank] = slices.Clip(needed) // shared by all who wait in that collective
			} else {
				needs[rank] = append(needs[rank], needed...)
			}
		}
	}
	return needs, late
}

// describeCycle finds one cycle of ranks that wait for each other, depth first.
func describeCycle(needs [][]int) string {
	const onPath, cleared = 1, 2
	marks := make([]byte, len(needs))
	var path []int
	var visit func(rank int) []int
	visit = func(rank int) []int {
		if rank < 0 || rank >= len(needs) || marks[rank] == cleared {
			return nil
		}
		if marks[rank] == onPath {
			return append(path[slices.Index(path, rank):], rank)
		}
		marks[rank] = onPath
		path = append(path, rank)
		for _, next := range needs[rank] {
			if cycle := visit(next); cycle != nil {
				return cycle
			}
		}
		marks[rank] = cleared
		path = path[:len(path)-1]
		return nil
	}
	for rank := range needs {
		if cycle := visit(rank); cycle != nil {
			steps := strings.Fields(strings.Trim(fmt.Sprint(cycle), "[]"))
			if len(steps) > maxCycleSteps {
				steps = slices.Replace(steps, maxCycleSteps-2, len(steps)-2, "...")
			}
			return "a cycle of ranks, each waiting for the next: " + strings.Join(steps, " -> ") + "\n"
		}
	}
	return ""
}

// Align makes a table of lines of cells that are separated by tabs.
func Align(lines []string) string {
	var aligned, text strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.Join(lines, "\n"))
	w.Flush()
	for line := range strings.Lines(aligned.String()) {
		text.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return text.String()
}

// Rounded keeps three digits.
func Rounded(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}
