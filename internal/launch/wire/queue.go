package wire

import "sync"

// A Queue runs functions one at a time, in the order given. It holds a goroutine
// only while it has work. The zero value is ready to use.
type Queue struct {
	mu      sync.Mutex
	pending []func()
	running bool
}

// Do adds f to the queue and returns at once.
func (q *Queue) Do(f func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.pending = append(q.pending, f)
	if !q.running {
		q.running = true
		go q.run()
	}
}

// Drained returns a channel that is closed once all that was added so far has run.
func (q *Queue) Drained() <-chan struct{} {
	done := make(chan struct{})
	q.Do(func() { close(done) })
	return done
}

func (q *Queue) run() {
	for {
		q.mu.Lock()
		batch := q.pending
		q.pending = nil
		q.running = len(batch) > 0
		q.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		for _, f := range batch {
			f()
		}
	}
}
