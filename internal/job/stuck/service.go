package stuck

import (
	"sync"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/collective"
)

// A Service is a communicator on which the library's own goroutines wait, beside the program's
// code. Their waits for each other never count as the rank's, and none does while that code runs.
type Service struct {
	group   *collective.Group
	running atomic.Int32
}

// services finds a *Service by its *collective.Group.
var services sync.Map

// NewService returns one that must be closed.
func NewService(g *collective.Group) *Service {
	s := &Service{group: g}
	services.Store(g, s)
	return s
}

func (s *Service) Close() { services.Delete(s.group) }

// Beside calls f, which runs the program's code.
func (s *Service) Beside(f func()) {
	s.running.Add(1)
	defer s.running.Add(-1)
	f()
}

// isServing reports whether a wait is a Service's, and says nothing of what the rank needs.
func (r *Rank) isServing(w collective.Wait) bool {
	s, ok := services.Load(w.On)
	return ok && (w.Peer == r.world.Rank() || s.(*Service).running.Load() > 0)
}
