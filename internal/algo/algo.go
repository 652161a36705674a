// Package algo holds the collective algorithms, one a file, and in select.go
// the rules that choose among them. Everything here works on bytes, trusts its
// arguments, and runs inside Run.
//
// Costs are given for p ranks and n bytes.
package algo

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/engine"
)

// Run makes body one collective on g: its data carries the call's signature,
// and its failure breaks g. Once body has returned, *size is how many bytes
// the caller handed over.
func Run(g *engine.Group, call *engine.Call, size *int, body func() error) (err error) {
	if err := g.Begin(*call); err != nil {
		return err
	}
	err = engine.ErrInterrupted
	defer func() {
		if _, agreed := err.(Refusal); agreed {
			g.End(nil, *size)
		} else {
			g.End(err, *size)
		}
	}()
	return body()
}

// Each use of a group's scratch buffers that can be live at once has its own.
const (
	incomingScratch = iota
	partialScratch
	hostScratch
	// ValueScratch is for the callers of this package.
	ValueScratch
)

const (
	sourceParts = iota
	// CallerParts is for the callers of this package.
	CallerParts
)

// A team is the ranks that a message-based algorithm runs among: a whole
// group, or one rank from each host.
type team struct {
	*engine.Group
	rank, size int

	ranks         []int // of the members in the group; nil if all
	host, standIn int   // standIn takes the place of ranks[host]
}

const nobody = -1

func everyone(g *engine.Group) *team { return &team{Group: g, rank: g.Rank(), size: g.Size()} }

// hosts is the team of each host's leader, except that root stands for its own.
func hosts(g *engine.Group, root int) *team {
	t := g.Topology()
	return &team{Group: g, rank: t.HostOf[g.Rank()], size: len(t.Leaders), ranks: t.Leaders, host: t.HostOf[root], standIn: root}
}

func (t *team) inGroup(member int) int {
	switch {
	case t.ranks == nil:
		return member
	case member == t.host:
		return t.standIn
	}
	return t.ranks[member]
}

// after is the member that many places further round the ring, either way.
func (t *team) after(member, places int) int { return (member + places + t.size) % t.size }

func (t *team) startSend(to int, src []byte)   { t.StartSend(t.inGroup(to), src) }
func (t *team) startRecv(from int, dst []byte) { t.StartRecv(t.inGroup(from), dst) }

// exchange receives and sends at once. Either peer may be nobody.
func (t *team) exchange(ctx context.Context, dst []byte, from int, src []byte, to int) error {
	if to != nobody {
		t.startSend(to, src)
	}
	if from != nobody {
		t.startRecv(from, dst)
	}
	return t.Complete(ctx)
}

func (t *team) send(ctx context.Context, src []byte, to int) error {
	return t.exchange(ctx, nil, nobody, src, to)
}

func (t *team) recv(ctx context.Context, dst []byte, from int) error {
	return t.exchange(ctx, dst, from, nil, nobody)
}

// A span is a range of bytes.
type span struct{ start, end int }

func (s span) len() int { return s.end - s.start }

// of is the span's part of b, which may be nil or shorter than the span.
func (s span) of(b []byte) []byte { return b[min(s.start, len(b)):min(s.end, len(b))] }

// share is the ith of n nearly equal parts of s, in whole elements.
func (s span) share(i, n, element int) span {
	count := s.len() / element
	return span{s.start + count*i/n*element, s.start + count*(i+1)/n*element}
}

// pieces cuts size bytes into spans of whole elements, no longer than limit
// unless one element is. There is always at least one, so that even an empty
// call's signature is compared.
type pieces struct{ size, step int }

func cut(size, limit, element int) pieces {
	if size <= limit {
		return pieces{size, size}
	}
	return pieces{size, max(limit/element, 1) * element}
}

func (p pieces) all(yield func(span) bool) {
	for start := 0; yield(span{start, min(start+p.step, p.size)}); {
		if start += p.step; start >= p.size {
			return
		}
	}
}

// block is the ith of the blocks of that size in b.
func block(b []byte, i, size int) []byte { return b[i*size:][:size] }

// inLine is the member that many places from this one, or nobody past either end.
func (t *team) inLine(places int) int {
	if member := t.rank + places; 0 <= member && member < t.size {
		return member
	}
	return nobody
}
