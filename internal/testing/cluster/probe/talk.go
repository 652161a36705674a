//go:build cluster && linux

package main

import (
	"bytes"
	"context"
	"fmt"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
)

// talk has two ranks exchange texts that a packet capture can look for.
func talk(ctx context.Context, world *comm.Comm) error {
	other := 1 - world.Rank()
	for _, sent := range [][]byte{[]byte("a short message"), bytes.Repeat([]byte("a long message, "), 1<<16)} {
		got := make([]byte, len(sent))
		if _, err := comm.Sendrecv(ctx, world, got, other, sent, other, 0); err != nil {
			return err
		}
		if !bytes.Equal(got, sent) {
			return fmt.Errorf("got %.40q", got)
		}
	}
	if _, err := coll.BcastValue(ctx, world, map[string]int{"a value": 1}, 1); err != nil {
		return err
	}
	return coll.Bcast(ctx, world, []byte("a broadcast"), 0)
}
