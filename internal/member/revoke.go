package member

import (
	"errors"
	"fmt"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/link"
)

// Revoking is a break that also reaches groups that are broken already, and all that were made from
// them. Each of those has a notice of its own, since its members may have closed the rest.

// errRevoked marks the error of a group that is revoked.
var errRevoked = errors.New("a rank has called Shrink")

// lineage ties a group to the nearest open one that it was made from, so a closed group is kept by none.
type lineage struct {
	parent   *Group
	children map[*Group]bool
}

// setParentLocked takes nil for none.
func (g *Group) setParentLocked(parent *Group) {
	if g.parent != nil {
		delete(g.parent.children, g)
	}
	if g.parent = parent; parent != nil {
		put(&parent.children, g, true)
	}
}

// Detach keeps g from being revoked with the group that it was made from. It is for
// one that every member has, and closes before it moves on, so that nobody waits for it.
func (g *Group) Detach() {
	g.job.Lock()
	defer g.job.Unlock()
	g.setParentLocked(nil)
}

// leaveLineageLocked is for a group that is closing.
func (g *Group) leaveLineageLocked() {
	for child := range g.children {
		child.setParentLocked(g.parent)
	}
	g.setParentLocked(nil)
}

func (g *Group) isRevokedLocked() bool { return errors.Is(g.Err, errRevoked) }

// revokeLocked is for the rank that calls Shrink.
func (g *Group) revokeLocked() {
	text := fmt.Sprintf("%s has called Shrink on %s", g.NameOf(g.Rank()), g.Name())
	g.revokeForLocked([]byte(text), g.firstWith(link.Dead))
}

// revokeForLocked fails g and its descendants on every member. Dead is a member to blame, or negative.
func (g *Group) revokeForLocked(text []byte, dead int) {
	if g.Closed.Load() || g.job.aborted != nil || g.isRevokedLocked() {
		return
	}
	err := fault.New(fault.ErrAborted, "%s", text)
	switch {
	case g.Err != nil:
		err = fault.Amplified(g.Err, "; since then, %s", text)
	case dead >= 0:
		err = fault.Amplified(err, ", and %s has died", g.NameOf(dead)).Blaming(g.Members[dead].Culprit())
	}
	notice := noticeHead{kind: revokeNotice, subject: int32(g.Rank()), culprit: int32(max(dead, -1))}.with(text)
	g.breakWithLocked(notice, err.Also(fault.ErrPeerGone).Also(errRevoked))
	for child := range g.children {
		child.revokeForLocked(text, child.firstWith(link.Dead))
	}
}
