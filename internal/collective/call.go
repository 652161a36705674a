package collective

import (
	"cmp"
	"fmt"
	"math/bits"
	"strings"

	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/reduce"
)

// A Call is a collective as the user made it. All ranks must agree on it, but for Bytes.
type Call struct {
	Kind   *Kind
	Type   *datatype.Info // of the elements; nil if it moves no data
	Count  int            // of elements, or NoCount, or from CountOfParts
	Root   int            // if its kind is rooted
	Op     reduce.Code
	Bytes  int    // for -trace and -stats
	Helper Helper // that makes the call for the user
}

// Name is the one that the user called, as in an OpError.
func (c *Call) Name() string { return cmp.Or(c.Helper.String(), c.Kind.Name) }

// NoCount is the Count of a call in which ranks' counts may differ.
const NoCount = -1

// CountOfParts is the Count of a call in which ranks must agree on n lengths. It is a hash of them, below NoCount.
func CountOfParts(n int, length func(i int) int) int {
	hash := uint64(n)
	for i := range n {
		hash = bits.RotateLeft64((hash^uint64(length(i)))*0x9e3779b97f4a7c15, 31)
	}
	return NoCount - 1 - int(uint(hash*0xbf58476d1ce4e5b9)>>2)
}

// The third word of a frame.Call holds, from its lowest bit: the kind, the
// forced algorithms, the operator, the helper and the root. A root that needs more
// bits is no rank, and fails the call before any other rank compares it.
const (
	forcedShift = 16
	opShift     = 32
	helperShift = 40
	helperBits  = 4
	rootShift   = helperShift + helperBits
)

// pack includes forced, since ranks that force different algorithms cannot work together.
func (c *Call) pack(words *frame.Call, forced choose.Set) {
	rest := uint64(c.Kind.id) | uint64(forced)<<forcedShift | uint64(c.Op)<<opShift | uint64(c.Helper)<<helperShift
	if c.Kind.Rooted {
		rest |= uint64(c.Root) << rootShift
	}
	words[1], words[2] = uint64(c.Count), rest
	if c.Type != nil {
		words[0] = c.Type.ID
	}
}

// unpack is safe on any words that a peer may send. It leaves the call's Type nil.
func unpack(words frame.Call) (call Call, fingerprint uint64, forced choose.Set) {
	rest := words[2]
	kind := cmp.Or(kinds[uint16(rest)], unknownKind)
	call = Call{Kind: kind, Count: int(words[1]), Root: int(int64(rest) >> rootShift), Op: reduce.Code(rest >> opShift)}
	call.Helper = Helper(rest >> helperShift & (1<<helperBits - 1))
	return call, words[0], choose.Set(rest >> forcedShift)
}

// check is for what every kind of call has in common.
func (c *Call) check(g *Group) error {
	switch {
	case c.Kind.Rooted && uint(c.Root) >= uint(g.Size()):
		return g.BadRank("root", c.Root)
	case c.Kind.Reduces && c.Op == reduce.None:
		return fault.New(fault.ErrInvalid, "the operator is nil")
	case c.Type == nil || c.Type.Plain:
		return nil
	case c.Kind.ForValues != "":
		return datatype.NotPlain(c.Type, c.Kind.ForValues)
	}
	return datatype.Check(c.Type)
}

// nameOf gives a call as in "Allreduce".
func nameOf(words frame.Call) string {
	c, _, _ := unpack(words)
	return cmp.Or(c.Helper.String(), c.Kind.String())
}

// describe gives a helper by its name, and any other call with its arguments.
func describe(words frame.Call) string {
	if c, _, _ := unpack(words); c.Helper.String() != "" {
		return c.Helper.String() + "()"
	}
	return spell(words)
}

// describeBoth adds the collectives that a helper was making, where its name alone would show no difference.
func describeBoth(a, b frame.Call) (string, string) {
	first, second := describe(a), describe(b)
	if first != second || spell(a) == spell(b) {
		return first, second
	}
	return first + ", which made " + spell(a), second + ", which made " + spell(b)
}

// spell gives a call as in "Reduce(1024 × float64, Sum, root 0)".
func spell(words frame.Call) string {
	c, fingerprint, forced := unpack(words)
	var arguments []string
	switch name := datatype.Name(fingerprint); {
	case fingerprint == 0:
	case c.Count == NoCount:
		arguments = append(arguments, name)
	case c.Count < NoCount:
		arguments = append(arguments, fmt.Sprintf("%s in parts whose lengths hash to %06x", name, c.Count&0xffffff))
	default:
		arguments = append(arguments, fmt.Sprintf("%d × %s", c.Count, name))
	}
	if c.Op != reduce.None {
		arguments = append(arguments, c.Op.String())
	}
	if c.Kind.Rooted {
		arguments = append(arguments, fmt.Sprintf("root %d", c.Root))
	}
	text := fmt.Sprintf("%s(%s)", c.Kind, strings.Join(arguments, ", "))
	if forced != 0 {
		text += fmt.Sprintf(" with %s set (%s)", job.EnvAlgorithm, forced)
	}
	return text
}

func (d disagreement) explain() error {
	mine, theirs := describeBoth(d.Mine.Call, d.Theirs.Call)
	where, theirs := "at or before", "called "+theirs
	switch {
	case d.First:
		where = "at"
	case d.Theirs.Seq == 0:
		theirs = "made another call, and many since"
	case d.Theirs.Seq != d.Mine.Seq:
		theirs = fmt.Sprintf("did not take part, and %s as collective %d", theirs, d.Theirs.Seq)
	}
	return sideBySide(d, where, "called "+mine, theirs, datatype.Difference(d.Mine.Call[0], d.Theirs.Call[0]))
}

// LengthMismatch is the error of an uneven collective in which a rank sent
// another number of bytes than this one expected.
func (x *Context) LengthMismatch(rank, sent, expected int) error {
	signature, g := x.signature, x.comm.group
	_, fingerprint, _ := unpack(signature.Call)
	text := describe(signature.Call)
	return sideBySide(disagreement{Group: g.Name(), Rank: g.Rank(), Other: rank, Mine: *signature}, "at",
		fmt.Sprintf("called %s, expecting %s from rank %d", text, amount(fingerprint, expected), rank),
		fmt.Sprintf("called %s, sending %s", text, amount(fingerprint, sent)), "")
}

// amount gives a number of bytes in elements, where it can.
func amount(fingerprint uint64, size int) string {
	if info := datatype.Find(fingerprint); info != nil && info.Plain && info.Size > 0 {
		return fmt.Sprintf("%d × %s", size/info.Size, info.Type)
	}
	return fmt.Sprintf("%d bytes", size)
}

func sideBySide(d disagreement, where, mine, theirs, more string) error {
	lines := [2]string{fmt.Sprintf("rank %d %s", d.Rank, mine), fmt.Sprintf("rank %d %s", d.Other, theirs)}
	if d.Other < d.Rank {
		lines[0], lines[1] = lines[1], lines[0]
	}
	return fault.New(fault.ErrMismatch, "ranks disagree %s collective %d of %s:\n  %s\n  %s%s", where, d.Mine.Seq, d.Group, lines[0], lines[1], more)
}
