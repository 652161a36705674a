package inprocess

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/link"
)

func TestARankThatIsKilledAtOnceIsKnownDead(t *testing.T) {
	var config collective.Config
	config.Sizes = engine.DefaultSizes
	config.Dial = func(ctx context.Context, address string, timeout time.Duration) (net.Conn, error) {
		time.Sleep(50 * time.Millisecond) // a slow network; the test must pass with any pause
		return link.Dial(ctx, address, timeout)
	}
	failures, err := Try(t.Context(), []rune("AB"), config, func(_ context.Context, world *collective.Comm) error {
		g := world.Group()
		if g.Rank() == 1 {
			Kill(world)
			return nil
		}
		for ; ; time.Sleep(time.Millisecond) {
			g.Engine.Lock()
			err := g.GoneLocked(1)
			g.Engine.Unlock()
			if err != nil {
				return err
			}
		}
	})
	if err != nil || !strings.Contains(failures[0].Error(), "rank 1 has died") {
		t.Errorf("got %v, %v", failures, err)
	}
}
