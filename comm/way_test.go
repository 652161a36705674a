package comm_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestTraceShowsWhichWayEachMessageCame(t *testing.T) {
	const huge = 8 << 20 // always a single copy, where that is allowed
	for via, way := range map[transport]string{chunks: "pipe", overTCP: "TCP"} {
		t.Run(via.name, func(t *testing.T) {
			var path string
			if !isRank {
				path = filepath.Join(t.TempDir(), "trace.json")
			}
			processesWith("-trace", path)(t, via, func(r *rank) {
				for _, size := range []int{small, huge} {
					if r.id == 0 {
						r.send(size, 1, 0)
					} else if r.id == 1 {
						r.recv(size, 0, 0)
					}
				}
			})
			var trace struct {
				TraceEvents []struct {
					Name string
					Args struct{ Way string }
				}
			}
			ok(json.Unmarshal(must(os.ReadFile(path)), &trace))
			var got []string
			for _, e := range trace.TraceEvents {
				if e.Args.Way != "" {
					got = append(got, e.Name+" "+e.Args.Way)
				}
			}
			if want := []string{"Recv eager", "Recv " + way}; !slices.Equal(got, want) {
				t.Errorf("the trace has %q, want %q", got, want)
			}
		})
	}
}
