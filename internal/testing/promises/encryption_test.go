package promises

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
	"github.com/shmcomm/shmcomm/internal/testing/relay"
)

const plainMarker = "for rank 1's eyes only"

// sendMarkers sends messages of a size from one host to another through r, and
// returns the error of the first receive that fails. One that succeeds must be right.
func sendMarkers(t *testing.T, r *relay.Relay, encrypt bool, size int) (failure error) {
	const messages = 3
	message := func(i int) []byte { return bytes.Repeat(fmt.Append(nil, plainMarker, i), size/len(plainMarker)) }
	set := func(c *collective.Config) { c.Network.Encrypt, c.Dial = encrypt, r.Dial }
	job := conformance.Job{Layout: "AB", Sizes: engine.DefaultSizes, Options: []inprocess.Option{set}}
	err := job.Run(func(ctx context.Context, c *comm.Comm) (err error) {
		for i := 0; i < messages && err == nil; i++ {
			want := message(i)
			if c.Rank() == 0 {
				err = comm.Send(ctx, c, want, 1, 0)
				continue
			}
			got := make([]byte, len(want))
			if _, err = comm.Recv(ctx, c, got, 0, 0); err == nil && !bytes.Equal(got, want) {
				t.Errorf("message %d is wrong", i)
			}
			failure = err
		}
		if errors.Is(err, comm.ErrPeerGone) {
			return nil
		}
		return err
	})
	if err != nil && (failure == nil || !errors.Is(err, comm.ErrPeerGone)) {
		t.Error(err)
	}
	return failure
}

var eagerAndStreamed = []int{10 << 10, 3 << 20}

func TestEncryptionHidesMessages(t *testing.T) {
	for _, size := range append(eagerAndStreamed, len(plainMarker)) {
		for _, encrypt := range []bool{false, true} {
			r := relay.New(t, nil)
			if err := sendMarkers(t, r, encrypt, size); err != nil || r.Saw(plainMarker) == encrypt {
				t.Errorf("%d bytes, encrypting %v: the marker showed: %v; %v", size, encrypt, r.Saw(plainMarker), err)
			}
		}
	}
}

func TestADamagedRecordIsAnErrorAndNeverWrongData(t *testing.T) {
	for name, damage := range relay.Damages {
		for _, size := range eagerAndStreamed {
			err := sendMarkers(t, relay.New(t, damage), true, size)
			if !errors.Is(err, comm.ErrPeerGone) || name != "cut off" && !strings.Contains(err.Error(), "changed, lost or repeated") {
				t.Errorf("%s, %d bytes: %v", name, size, err)
			}
		}
	}
}
