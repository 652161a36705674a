package join

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/derive"
	"github.com/shmcomm/shmcomm/internal/collective/levels"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/member"
	"github.com/shmcomm/shmcomm/internal/sys"
)

var (
	acceptKind  = collective.Declare(collective.Kind{Name: "join.Accept", Rooted: true})
	connectKind = collective.Declare(collective.Kind{Name: "join.Connect", Rooted: true})
)

// A Bridge joins two groups of ranks.
type Bridge struct {
	// Comm holds both: the server's ranks, in their order, and then the
	// client's. Close it to part.
	Comm *comm.Comm
	// Local and Remote give the rank in Comm of each rank of this side, and of
	// the other. So Remote[0] is the way to address the other side's rank 0.
	Local, Remote []int
}

// Accept is a collective that waits for one client. Port matters only at the root.
func Accept(ctx context.Context, c *comm.Comm, port *Port, root int) (*Bridge, error) {
	return meet(ctx, c, acceptKind, root, func(*collective.Group) (*line, error) { return port.next(ctx) })
}

// Connect is a collective that calls a server and waits until it accepts.
// Address matters only at the root. If no port is open there, the error is
// [comm.ErrPeerGone] and c stays usable.
func Connect(ctx context.Context, c *comm.Comm, address string, root int) (*Bridge, error) {
	return meet(ctx, c, connectKind, root, func(g *collective.Group) (*line, error) {
		return call(ctx, address, g.Network().Encrypt, g.LinkTimeout())
	})
}

func meet(ctx context.Context, c *comm.Comm, kind *collective.Kind, root int, open func(*collective.Group) (*line, error)) (bridge *Bridge, err error) {
	call := typed.Call{Kind: kind, Root: root}
	err = call.Run(ctx, c, func(x *collective.Context) error {
		m := meeting{ctx: ctx, x: x, root: root, serving: kind == acceptKind}
		var ip string
		err := m.atRoot(&ip, func() (err error) {
			if m.line, err = open(x.Comm().Group()); err == nil {
				ip = m.line.ip()
			}
			return err
		})
		if m.line != nil {
			defer m.line.close()
		}
		if err == nil {
			bridge, err = m.merge(ip)
		}
		return err
	})
	return bridge, err
}

// A meeting is one side's part in making a bridge.
type meeting struct {
	ctx     context.Context
	x       *collective.Context
	root    int
	serving bool
	line    *line // at the root
}

// atRoot runs f at the root, and gives every rank its error or else *result.
func (m *meeting) atRoot(result any, f func() error) error {
	var blob []byte
	var err error
	if m.x.Rank() == m.root {
		if err = f(); err == nil {
			blob, err = json.Marshal(result)
		}
	}
	if err = derive.Agree(m.ctx, m.x, err); err == nil {
		blob, err = levels.BcastBlob(m.ctx, m.x, blob, m.root)
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(blob, result)
}

// A side is what each root tells the other. The server's ID becomes the bridge's.
type side struct {
	ID       uint64
	Contacts []member.Contact
}

// introduce returns every rank's contact, at the root.
func (m *meeting) introduce(ip string) ([]member.Contact, error) {
	contact, err := m.x.Comm().Group().Contact(ip)
	var blob []byte
	if err == nil {
		blob, err = json.Marshal(contact)
	}
	if err := derive.Agree(m.ctx, m.x, err); err != nil {
		return nil, err
	}
	blobs, err := levels.GatherBlobs(m.ctx, m.x, blob, m.root)
	contacts := make([]member.Contact, len(blobs))
	for i := 0; err == nil && i < len(blobs); i++ {
		err = json.Unmarshal(blobs[i], &contacts[i])
	}
	return contacts, err
}

func (m *meeting) merge(ip string) (*Bridge, error) {
	contacts, err := m.introduce(ip)
	if err != nil {
		return nil, err
	}
	var plan struct {
		Server, Client side
		Secret         string
	}
	err = m.atRoot(&plan, func() error {
		ours, theirs := &plan.Server, &plan.Client
		if !m.serving {
			ours, theirs = theirs, ours
		}
		*ours, plan.Secret = side{engine.RandomID(), contacts}, m.line.secret
		return m.line.swap(ours, theirs)
	})
	if err != nil {
		return nil, err
	}

	group, err := m.x.Comm().Group().Merge(plan.Server.ID, "bridge", slices.Concat(plan.Server.Contacts, plan.Client.Contacts), plan.Secret)
	merged, err := m.confirm(derive.NewDraft(m.x, group, err))
	if err != nil {
		return nil, err
	}

	ranks := make([]int, group.Size())
	for i := range ranks {
		ranks[i] = i
	}
	servers := len(plan.Server.Contacts)
	bridge := &Bridge{Comm: (*comm.Comm)(merged), Local: ranks[:servers:servers], Remote: ranks[servers:]}
	if !m.serving {
		bridge.Local, bridge.Remote = bridge.Remote, bridge.Local
	}
	return bridge, nil
}

// confirm returns the bridge's communicator once both sides have made it.
func (m *meeting) confirm(draft derive.Draft) (*collective.Comm, error) {
	// Two parts of one job may meet, and then ranks of both sides may share a board.
	var boards struct{ Server, Client []int64 }
	ours, theirs := &boards.Server, &boards.Client
	if !m.serving {
		ours, theirs = theirs, ours
	}
	*ours = make([]int64, m.x.Size())
	err := levels.Allgather(m.ctx, m.x, sys.Bytes(*ours), sys.BytesOf(&draft.Board))
	if err == nil {
		err = m.atRoot(&boards, func() error { return m.line.swap(ours, theirs) })
	}
	if err != nil {
		return nil, draft.Discard(err)
	}
	merged, err := draft.Confirm(m.ctx, m.x, func(rank int) int64 { return slices.Concat(boards.Server, boards.Client)[rank] })
	if err != nil {
		return nil, err
	}
	if err := m.atRoot(new(bool), func() error { return m.line.swap(true, new(bool)) }); err != nil {
		return nil, draft.Discard(err)
	}
	return merged, nil
}
