package link

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
)

// A greeting has this size in every version, and this layout as far as the job,
// so that any two can tell each other why they part.
type greeting [greetingSize]byte

const (
	magic         = "shmcomm\x00"
	versionOffset = 8
	rankOffset    = 12
	jobOffset     = 16
	encryptOffset = 24
	nonceOffset   = 25
	greetingSize  = 40
)

func newGreeting(self Identity, encrypt bool) *greeting {
	var g greeting
	copy(g[:], magic)
	binary.LittleEndian.PutUint32(g[versionOffset:], Version)
	binary.LittleEndian.PutUint32(g[rankOffset:], uint32(self.Rank))
	binary.LittleEndian.PutUint64(g[jobOffset:], self.Job)
	if encrypt {
		g[encryptOffset] = 1
	}
	rand.Read(g[nonceOffset:])
	return &g
}

// readGreeting looks at the magic before it waits for the rest, so that
// another protocol is dropped at once.
func readGreeting(r io.Reader) (*greeting, error) {
	var g greeting
	n, err := io.ReadAtLeast(r, g[:], len(magic))
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(g[:], []byte(magic)) {
		return nil, fmt.Errorf("%w: it speaks another protocol", ErrStranger)
	}
	_, err = io.ReadFull(r, g[n:])
	return &g, err
}

func (g *greeting) identity() Identity {
	return Identity{
		Job:  binary.LittleEndian.Uint64(g[jobOffset:]),
		Rank: int(int32(binary.LittleEndian.Uint32(g[rankOffset:]))),
	}
}

func (g *greeting) encrypts() bool { return g[encryptOffset] != 0 }

func (g *greeting) checkVersion() error {
	if v := binary.LittleEndian.Uint32(g[versionOffset:]); v != Version {
		return fmt.Errorf("%w: this program speaks protocol %d and the other speaks %d; build every rank with one release",
			ErrVersion, Version, v)
	}
	return nil
}
