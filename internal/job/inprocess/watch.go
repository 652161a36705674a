package inprocess

import (
	"context"
	"sync"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/job/control"
	"github.com/shmcomm/shmcomm/internal/job/stuck"
)

// A Watch looks for a deadlock among the ranks of one job. The zero Watch is ready.
type Watch struct {
	mu       sync.Mutex
	size     int
	ranks    map[int]*stuck.Rank // those that are running
	finished map[int]bool
}

// Over returns f, watched.
func (w *Watch) Over(f func(context.Context, *collective.Comm) error) func(context.Context, *collective.Comm) error {
	w.ranks, w.finished = map[int]*stuck.Rank{}, map[int]bool{}
	return func(ctx context.Context, world *collective.Comm) error {
		g := world.Group()
		w.mu.Lock()
		w.size, w.ranks[g.Rank()] = g.Size(), stuck.NewRank(g, false)
		w.mu.Unlock()
		defer func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			delete(w.ranks, g.Rank())
			w.finished[g.Rank()] = true
		}()
		return f(ctx, world)
	}
}

// Look is due at each tick of stuck.Looks. If there is a deadlock, it returns a table of what each rank is doing.
func (w *Watch) Look() (table string, deadlocked bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	still := map[int]*control.Message{}
	for number, rank := range w.ranks {
		rank.Look()
		if rank.Still() {
			still[number] = new(rank.State(control.State))
		}
	}
	gone := func(rank int) bool { return w.finished[rank] }
	if !stuck.Deadlocked(w.size, still, gone) { // it seldom is, and taking stacks stops the world
		return "", false
	}
	all, stacks := map[int]*control.Message{}, stuck.TakeStacks()
	for number, rank := range w.ranks {
		all[number] = new(rank.FullState(stacks))
	}
	for number := range still {
		still[number] = all[number]
	}
	if !stuck.Deadlocked(w.size, still, gone) {
		return "", false
	}
	return stuck.Table(w.size, all, func(rank int) string {
		if w.finished[rank] {
			return "has returned"
		}
		return stuck.NotInACall
	}), true
}
