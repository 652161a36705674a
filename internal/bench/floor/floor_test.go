package floor

import (
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/cpus"
)

func TestCacheLineNeedsTwoCPUs(t *testing.T) {
	timing, err := CacheLine(time.Millisecond)
	if enough := len(cpus.Allowed()) >= 2; enough != (err == nil) || enough && timing.Median <= 0 {
		t.Errorf("on CPUs %v: %+v, %v", cpus.Allowed(), timing, err)
	}
}

func TestEvenAnEmptyCopyIsTimed(t *testing.T) {
	if timing := Copy(0, time.Millisecond); timing.Calls < minBatches || timing.Mean <= 0 {
		t.Errorf("got %+v", timing)
	}
}
