package report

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

// Waits explains a job that may be stuck, from the ranks' answers to a Query.
// starting reports whether a rank waits for the others at start-up.
func (l *Ledger) Waits(answers map[int]*control.Message, starting func(rank int) bool) string {
	var rows []*row
	byCells := map[string]*row{}
	add := func(rank int, cells string, waited time.Duration) {
		r := byCells[cells]
		if r == nil || len(l.Ranks) <= maxUnmerged {
			r = &row{cells: cells, longest: waited}
			rows = append(rows, r)
			byCells[cells] = r
		}
		r.ranks = append(r.ranks, rank)
		r.longest = max(r.longest, waited)
	}
	for rank := range l.Ranks {
		answer := answers[rank]
		if answer == nil || len(answer.Waits) == 0 {
			add(rank, l.Ranks[rank].idleState(answer != nil, starting(rank)), -1)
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
			lines = append(lines, fmt.Sprintf("%s\t%s\t%v", ranks, r.cells, rounded(r.longest)))
		}
	}
	needs, late := l.needs(answers)
	return table(lines) + late + describeCycle(needs)
}

// idleState says why a rank shows no call.
func (r *Rank) idleState(answered, starting bool) string {
	switch {
	case r.exit != nil:
		return r.exit.String()
	case r.Left:
		return "has left the job"
	case starting:
		return "waits for the others to join"
	case !r.Joined:
		return "has not joined"
	case answered:
		return "not in a call"
	}
	return "does not answer"
}

// needs lists the ranks that each rank cannot go on without, and says in words
// who is late for each collective.
func (l *Ledger) needs(answers map[int]*control.Message) (needs [][]int, late string) {
	type collective struct {
		comm, number uint64
		first        int // the parts of one Split may share an id
	}
	absent := map[collective][]int{}
	needs = make([][]int, len(l.Ranks))
	for rank := range l.Ranks {
		if answers[rank] == nil {
			continue
		}
		for _, w := range answers[rank].Waits {
			var needed []int
			if w.Collective > 0 && len(w.Members) > 0 {
				key := collective{w.CommID, w.Collective, w.Members[0]}
				if _, known := absent[key]; !known {
					absent[key] = notArrived(w, answers)
					if len(absent[key]) > 0 {
						late += fmt.Sprintf("not arrived at collective %d of %s: %s\n", w.Collective, w.Comm, job.RankPhrase(absent[key]))
					}
				}
				needed = absent[key]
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

// notArrived counts a member that gave no answer as absent.
func notArrived(w control.Wait, answers map[int]*control.Message) []int {
	var absent []int
	for _, member := range w.Members {
		if a := answers[member]; a == nil || a.Entered[w.CommID] < w.Collective {
			absent = append(absent, member)
		}
	}
	slices.Sort(absent)
	return absent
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

// table aligns lines of cells that are separated by tabs.
func table(lines []string) string {
	var aligned, text strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.Join(lines, "\n"))
	w.Flush()
	for line := range strings.Lines(aligned.String()) {
		text.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return text.String()
}

// rounded keeps three digits.
func rounded(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}
