package engine

import (
	"slices"

	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/match"
)

// A death fails one receive or probe from AnySource: the oldest that is posted, or else the
// next that finds no message. The rest wait on, until no other member is left.

// MemberDiedLocked has a wildcard report a death. MemberGoneLocked must follow.
func (g *Group) MemberDiedLocked(rank int) { g.deaths = append(g.deaths, rank) }

// takeDeathLocked returns the report of the earliest death that is owed one.
func (g *Group) takeDeathLocked() error {
	rank := g.deaths[0]
	g.deaths = g.deaths[1:]
	return g.Roster.GoneLocked(rank)
}

// reportedLocked is for a wildcard that names a member in another error, which must do as the report.
func (g *Group) reportedLocked(rank int) {
	g.deaths = slices.DeleteFunc(g.deaths, func(dead int) bool { return dead == rank })
}

// failWildcardsLocked fails those that are posted and cannot wait on.
func (g *Group) failWildcardsLocked() {
	q := &g.queues[frame.User]
	for len(g.deaths) > 0 {
		oldest := oldestWildcard(&q.posted)
		if probe := oldestWildcard(&q.probes); oldest == nil || probe != nil && probe.entry.Order < oldest.entry.Order {
			oldest = probe
		}
		if oldest == nil {
			return
		}
		oldest.FailLocked(g.takeDeathLocked())
	}
	if g.Roster.GoneLocked(AnySource) != nil {
		g.failLocked(nil, func(r *Request) error {
			if r.Peer() != AnySource {
				return nil
			}
			return r.hopelessLocked()
		})
	}
}

func oldestWildcard(waiting *match.Posted[Request]) *Request {
	for r := range waiting.All {
		if r.Peer() == AnySource {
			return r
		}
	}
	return nil
}

// isDesertedLocked reports whether r has failed only because every other member has gone. A wildcard that
// polls has made no mistake then, so it counts as pending for any call that would not wait for it alone.
// Such a request takes the report of a member that seemed to have left, and has since proved dead.
func (r *Request) isDesertedLocked() bool {
	if g := r.group; r.deserted && len(g.deaths) > 0 {
		r.deserted, r.err = false, g.takeDeathLocked()
	}
	return r.deserted && r.group.Roster.DesertedLocked()
}
