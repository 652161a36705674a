package link

import (
	"os"
	"sync"
)

// A spareDescriptor is a file that is open only so that closing it frees a
// descriptor. The zero value holds none. Any goroutine may use it.
type spareDescriptor struct {
	mu   sync.Mutex
	file *os.File
}

// take opens the file, unless it is open or the process has no descriptor for it.
func (s *spareDescriptor) take() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		s.file, _ = os.Open(os.DevNull)
	}
}

func (s *spareDescriptor) free() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file != nil {
		s.file.Close()
		s.file = nil
	}
}
