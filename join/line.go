package join

import (
	"context"
	"encoding/json"
	"io"
	"net"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/link"
)

// maxTalk bounds what one root reads from the other: ample for the largest job.
const maxTalk = 64 << 20

// A line is the connection between the two roots while their jobs meet.
type line struct {
	ctx     context.Context
	conn    net.Conn
	decoder *json.Decoder
	secret  string
	stop    func() bool
}

func newLine(ctx context.Context, conn net.Conn, secret string) *line {
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	l := &line{ctx: ctx, secret: secret, stop: stop}
	l.talkOver(conn)
	return l
}

func (l *line) talkOver(conn net.Conn) {
	l.conn, l.decoder = conn, json.NewDecoder(io.LimitReader(conn, maxTalk))
}

// introduce is the client's half of the handshake.
func (l *line) introduce(encrypt bool) error {
	conn, err := link.Introduce(l.conn, link.Secret{Text: l.secret, Encrypt: encrypt}, client, server)
	if err == nil {
		l.talkOver(conn)
	}
	return err
}

func (l *line) close() {
	l.stop()
	l.conn.Close()
}

// ip is the address of this host that the other job has reached.
func (l *line) ip() string { return l.conn.LocalAddr().(*net.TCPAddr).IP.String() }

// swap sends while it receives, so that both sides may call it at once.
func (l *line) swap(ours, theirs any) error {
	sent := make(chan error, 1)
	go func() { sent <- json.NewEncoder(l.conn).Encode(ours) }()
	if err := l.decoder.Decode(theirs); err != nil {
		l.conn.Close()
		<-sent
		return l.explain(err)
	}
	return l.explain(<-sent)
}

// answer waits for the server to speak, and then replies. The reply shows the
// server that this client did not give up while it waited to be accepted.
func (l *line) answer() error {
	if err := l.decoder.Decode(new(bool)); err != nil {
		return err
	}
	return json.NewEncoder(l.conn).Encode(true)
}

// explain turns an error on the line into the one that the user should see.
func (l *line) explain(err error) error {
	if err == nil {
		return nil
	}
	if l.ctx.Err() != nil {
		return l.ctx.Err()
	}
	return fault.New(fault.ErrPeerGone, "the other job, at %s, did not go through with the meeting: %v", l.conn.RemoteAddr(), err)
}
