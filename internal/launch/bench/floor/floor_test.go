package floor

import (
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/sys"
)

func TestCacheLineNeedsTwoCPUs(t *testing.T) {
	timing, err := CacheLine(time.Millisecond)
	if enough := len(sys.AllowedCPUs()) >= 2; enough != (err == nil) || enough && timing.Median <= 0 {
		t.Errorf("on CPUs %v: %+v, %v", sys.AllowedCPUs(), timing, err)
	}
}

func TestEvenAnEmptyCopyIsTimed(t *testing.T) {
	if timing := Copy(0, time.Millisecond); timing.Calls < minBatches || timing.Mean <= 0 {
		t.Errorf("got %+v", timing)
	}
}
