package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/job/control"
)

// maxOtherCauses bounds the further, unrelated failures that a verdict lists.
const maxOtherCauses = 3

// A Verdict is how a job ended. The zero value is success.
type Verdict struct {
	Code int
	Text string // may span lines
}

// String gives the lines to print, or nothing if there is no text.
func (v Verdict) String() string {
	if v.Text == "" {
		return ""
	}
	indented := strings.ReplaceAll(strings.TrimRight(v.Text, "\n"), "\n", "\n  ")
	return "shmrun: " + strings.ReplaceAll(indented, "\n  \n", "\n\n") + "\n"
}

// Settled reports whether the rank at fault is known, and has no more to say.
// Precondition: l.Troubled().
func (l *Ledger) Settled() bool {
	root, _ := l.root()
	r := &l.Ranks[root]
	if f := r.failure; f != nil && (f.Agreed != nil && l.unheard(f.Agreed.Owner) || l.unheard(l.hinderer(root))) {
		return false
	}
	return r.exit != nil || r.fault != nil
}

// unheard reports whether rank is one of the job's, and has yet to fail or exit.
func (l *Ledger) unheard(rank int) bool {
	return uint(rank) < uint(len(l.Ranks)) && l.Ranks[rank].exit == nil && !l.Ranks[rank].wentWrong()
}

// A Cause is why a job failed.
type Cause struct {
	Rank int    // at fault
	Text string // it names that rank
	// Witness is Rank, unless that did nothing wrong but go. Then it is the rank that missed it.
	Witness int
	Failure *control.Failure // the witness's own report, if it made one
}

// Cause gives the root cause alone. Precondition: l.Troubled().
func (l *Ledger) Cause() Cause {
	root, witness := l.root()
	text := l.Fate(root)
	if l.Ranks[root].wentWrong() {
		witness = root
	} else {
		seen, _ := l.Ranks[witness].cause()
		text += "\n" + l.name(witness) + " then " + seen
	}
	return Cause{Rank: root, Text: text, Witness: witness, Failure: l.Ranks[witness].failure}
}

// Verdict names the root cause, and sums up the other failures in a few lines.
func (l *Ledger) Verdict() Verdict {
	if !l.Troubled() {
		return Verdict{}
	}
	c := l.Cause()
	what, _ := l.Ranks[c.Rank].cause()
	_, code := l.Ranks[c.Witness].cause()
	code &= 0xff // all that an exit code keeps
	if code == 0 {
		code = 1
	}
	return Verdict{Code: code, Text: c.Text + l.others(c.Rank, c.Witness, what)}
}

// root follows the blame from the first rank that went wrong. witness is the
// rank that blames root, or root itself if none does. Precondition: l.Troubled().
func (l *Ledger) root() (root, witness int) {
	first := l.troubled[0]
	if r := &l.Ranks[first]; r.failure == nil && r.fault == nil && l.killed != fault.Nobody {
		// The first rank only exited, without saying why. A killed rank is the
		// likelier cause: its sockets close before its death is reported, so
		// a peer's exit can be reported first.
		first = l.killed
	}
	root, witness = first, first
	seen := map[int]bool{}
	for {
		seen[root] = true
		next := l.blamedBy(root)
		if h := l.hinderer(root); next == fault.Nobody && !seen[h] && l.failedApartFrom(h, root) {
			next = h // it went wrong first, although news of that may have come later
		}
		// An excused death did not end the job. What its witness made of it did.
		if next == fault.Nobody || l.Ranks[next].excused {
			return root, witness
		}
		if seen[next] { // they blame each other, as the two ends of a dead link do
			return first, first
		}
		root, witness = next, root
	}
}

// hinderer is for a rank whose report blames nobody, as when the program has put an error
// into its own words. It returns the rank that had got in its way before, or Nobody.
func (l *Ledger) hinderer(rank int) int {
	r := &l.Ranks[rank]
	if r.failure == nil || r.failure.Blame != fault.Nobody || r.Hindrance == nil || uint(r.Hindrance.Blame) >= uint(len(l.Ranks)) {
		return fault.Nobody
	}
	return r.Hindrance.Blame
}

// failedApartFrom reports whether rank, which may be Nobody, has gone wrong and does not point to other.
func (l *Ledger) failedApartFrom(rank, other int) bool {
	return rank != fault.Nobody && l.Ranks[rank].wentWrong() && l.blamedBy(rank) != other && l.hinderer(rank) != other
}

// AtFault reports whether rank has gone wrong, and holds no other responsible.
func (l *Ledger) AtFault(rank int) bool {
	return l.Ranks[rank].wentWrong() && l.blamedBy(rank) == fault.Nobody
}

// blamedBy returns the rank that rank holds responsible for its failure, or Nobody.
func (l *Ledger) blamedBy(rank int) int {
	r := &l.Ranks[rank]
	f := r.failure
	if l.repeatsOwner(rank) {
		return f.Agreed.Owner
	}
	if f == nil && r.wentWrong() && rank != l.killed {
		f = r.Hindrance
	}
	if f != nil && f.Blame >= 0 && f.Blame < len(l.Ranks) && f.Blame != rank {
		return f.Blame
	}
	return fault.Nobody
}

// repeatsOwner reports whether rank has failed with another's agreed failure, in that rank's very words.
func (l *Ledger) repeatsOwner(rank int) bool {
	f := l.Ranks[rank].failure
	if f == nil || f.Agreed == nil || f.Agreed.Owner == rank || uint(f.Agreed.Owner) >= uint(len(l.Ranks)) {
		return false
	}
	owners := l.Ranks[f.Agreed.Owner].failure
	return owners != nil && owners.Cause == f.Agreed.Cause
}

// cause says what became of a rank that went wrong or was blamed.
func (r *Rank) cause() (text string, code int) {
	switch {
	case r.failure != nil:
		return "failed: " + strings.TrimSpace(r.failure.Cause), r.failure.Code
	case r.fault != nil:
		return r.fault.Text, r.fault.Code
	case r.wentWrong():
		return r.exit.String(), r.exit.Code
	case r.Left:
		return "left the job while other ranks still needed it", 0
	case r.exit != nil:
		return "exited with code 0 while other ranks still needed it", 0
	}
	return "could not be reached by other ranks", 0
}

// others groups the remaining failures by cause, one line for each.
func (l *Ledger) others(root, witness int, rootCause string) string {
	var followers []int
	var causes []string
	ranksWith := map[string][]int{}
	for _, rank := range slices.Sorted(slices.Values(l.troubled)) {
		switch {
		case rank == root, rank == witness:
		case l.blamedBy(rank) != fault.Nobody:
			followers = append(followers, rank)
		default:
			cause, _ := l.Ranks[rank].cause()
			cause = firstLine(cause)
			if ranksWith[cause] == nil {
				causes = append(causes, cause)
			}
			ranksWith[cause] = append(ranksWith[cause], rank)
		}
	}
	var text strings.Builder
	var unlisted []int
	for i, cause := range causes {
		switch {
		case cause == firstLine(rootCause):
			fmt.Fprintf(&text, "\n%s ended the same way", job.RankPhrase(ranksWith[cause]))
		case i < maxOtherCauses:
			fmt.Fprintf(&text, "\nalso, %s %s", job.RankPhrase(ranksWith[cause]), cause)
		default:
			unlisted = append(unlisted, ranksWith[cause]...)
		}
	}
	slices.Sort(unlisted)
	if len(unlisted) > 0 {
		fmt.Fprintf(&text, "\n%s failed too", job.RankPhrase(unlisted))
	}
	if len(followers) > 0 {
		fmt.Fprintf(&text, "\n%s failed as a result", job.RankPhrase(followers))
	}
	return text.String()
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return strings.TrimSuffix(line, ":")
}
