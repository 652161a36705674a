package link

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
)

// A greeting has this size in every version, and this layout as far as the job,
// so that any two can tell each other why they part. It travels little-endian.
type greeting struct {
	Magic   [len(magic)]byte
	Version uint32
	Rank    int32
	Job     uint64
	Encrypt bool
	Nonce   [15]byte
}

const (
	magic        = "shmcomm\x00"
	greetingSize = 40
)

func newGreeting(self Identity, encrypt bool) *greeting {
	g := &greeting{Version: Version, Rank: int32(self.Rank), Job: self.Job, Encrypt: encrypt}
	copy(g.Magic[:], magic)
	rand.Read(g.Nonce[:])
	return g
}

func (g *greeting) bytes() []byte {
	b, _ := binary.Append(nil, binary.LittleEndian, g) // its size is fixed
	return b
}

// readGreeting looks at the magic before it waits for the rest, so that
// another protocol is dropped at once.
func readGreeting(r io.Reader) (*greeting, error) {
	start := make([]byte, greetingSize)
	n, err := io.ReadAtLeast(r, start, len(magic))
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(start, []byte(magic)) {
		return nil, fmt.Errorf("%w: it speaks another protocol", ErrStranger)
	}
	g := new(greeting)
	return g, binary.Read(io.MultiReader(bytes.NewReader(start[:n]), r), binary.LittleEndian, g)
}

func (g *greeting) identity() Identity { return Identity{Job: g.Job, Rank: int(g.Rank)} }

func (g *greeting) checkVersion() error {
	if g.Version != Version {
		return fmt.Errorf("%w: this program speaks protocol %d and the other speaks %d; build every rank with one release",
			ErrVersion, Version, g.Version)
	}
	return nil
}
