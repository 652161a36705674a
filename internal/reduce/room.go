package reduce

import (
	"sync"

	"github.com/shmcomm/shmcomm/internal/sys"
)

var rooms = sync.Pool{New: func() any { return new([]byte) }}

// BorrowRoom returns size bytes, aligned for any type, for [ReturnRoom] to take back.
func BorrowRoom(size int) *[]byte {
	room := rooms.Get().(*[]byte)
	if cap(*room) < size {
		*room = sys.Aligned(size)
	}
	*room = (*room)[:size]
	return room
}

// ReturnRoom lets another call borrow room.
func ReturnRoom(room *[]byte) { rooms.Put(room) }
