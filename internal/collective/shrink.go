package collective

import "github.com/shmcomm/shmcomm/internal/member"

// Successor is Child for the group of c's survivors. It needs no collective on c, where another goroutine may be in one.
func (c *Comm) Successor(members *member.Group) *Comm {
	group := GroupOf(members)
	return newComm(group, c.config, topologyOf(group, c.config.Above))
}

// EndUnrecorded is End for a collective that traces show as part of another call.
func (x *Context) EndUnrecorded(err error) {
	x.began = 0
	x.End(err)
}
