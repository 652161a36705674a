package spmd

// A queue holds the tasks that are waiting for a worker, by their index.
type queue struct {
	next, end int   // those that have not been handed out
	returned  []int // those whose worker went
}

// take returns a task, or noTask. Returned tasks go first, so that a long one
// does not hold up the end, unless fresh ones are asked for first.
func (q *queue) take(freshFirst bool) (index int, returned bool) {
	switch fresh := q.next < q.end; {
	case fresh && (freshFirst || len(q.returned) == 0):
		q.next++
		return q.next - 1, false
	case len(q.returned) > 0:
		index, q.returned = q.returned[0], q.returned[1:]
		return index, true
	}
	return noTask, false
}

func (q *queue) empty() bool { return q.next == q.end && len(q.returned) == 0 }

func (q *queue) putBack(index int) { q.returned = append(q.returned, index) }
