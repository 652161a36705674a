package engine

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/sys"
)

func defaultSizesAndOwnCPUs(c *Config) { c.Crowded, c.Sizes = false, DefaultSizes }

// noise is different for each seed, so that what a tray held before cannot pass for it.
func noise(size, seed int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(data) // it cannot fail
	return data
}

// startSteppedRanks starts ranks of one host that do nothing between the test's calls.
func startSteppedRanks(t *testing.T, count int) []testRank {
	ranks := startRanks(t, strings.Repeat("a", count), parking, defaultSizesAndOwnCPUs)
	for _, r := range ranks {
		r.stopKeeper()
	}
	return ranks
}

// hasOnTray reports whether the next frame from a neighbor is of that kind, with its body on a tray.
func (r testRank) hasOnTray(kind frameKind, from int) bool {
	c := r.engine.inboxes[from].lane.Front()
	return c != nil && sys.At[envelope](c.Data[:]).kind == kind|onTray
}

func TestEagerBodiesGoOnTraysBothWays(t *testing.T) {
	for name, receive := range map[string]func(r testRank, b *Buffer, from int) error{
		"in place": func(r testRank, b *Buffer, from int) error {
			_, _, err := r.Irecv(b.Bytes, b.Count, byteInfo, from, 0).Wait(r.t.Context(), "Wait")
			return err
		},
		"unexpected": func(r testRank, b *Buffer, from int) error {
			r.locked(func(e *Engine) { e.progressLocked(nil) })
			_, err := r.Recv(r.t.Context(), "Recv", b, nil, from, 0)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, size := range []int{cellBody + 1, 1537, 8 << 10, 8<<10 + 1, 64 << 10} {
				ranks := startSteppedRanks(t, 2)
				for i := range 6 {
					from, to, data, got := i%2, 1-i%2, noise(size, i), bufferOf(size)
					var err error
					if i < 3 {
						err = ranks[from].Send(t.Context(), "Send", &Buffer{Bytes: data, Count: size, Type: byteInfo}, to, 0)
					} else { // which builds the frame in place
						_, _, err = ranks[from].Isend(data, size, byteInfo, to, 0).Wait(t.Context(), "Wait")
					}
					check(t, err)
					if on := ranks[to].hasOnTray(frameEager, from); on != (i > 0) { // the first earns the tray
						t.Errorf("message %d of %d bytes: on a tray is %v", i, size, on)
					}
					check(t, receive(ranks[to], got, from))
					if !bytes.Equal(got.Bytes, data) {
						t.Fatalf("message %d of %d bytes arrived changed", i, size)
					}
				}
			}
		})
	}
}

// exchangeInSteps has ranks 0 and 1 swap messages, a piece at a time. It counts
// the chunks that each of them found on a tray.
func exchangeInSteps(t *testing.T, ranks []testRank, size int, step func(*Engine)) (onTrays [2]int) {
	var handles []Handle
	got := [2][]byte{make([]byte, size), make([]byte, size)}
	for i, r := range ranks[:2] {
		handles = append(handles, r.Isend(noise(size, i), size, byteInfo, 1-i, 0))
	}
	for i, r := range ranks[:2] {
		handles = append(handles, r.Irecv(got[i], size, byteInfo, 1-i, 0))
	}
	for busy := true; busy; {
		busy = false
		for i, r := range ranks[:2] {
			r.locked(func(e *Engine) {
				if r.hasOnTray(frameChunk, 1-i) {
					onTrays[i]++
				}
				step(e)
				p := r.members[1-i]
				busy = busy || len(p.sends)+len(p.receives) > 0
			})
		}
	}
	for _, h := range handles {
		_, _, err := h.Wait(t.Context(), "Wait")
		check(t, err)
	}
	for i := range got {
		if !bytes.Equal(got[i], noise(size, 1-i)) {
			t.Fatalf("rank %d's message arrived changed", 1-i)
		}
	}
	return onTrays
}

func stepByMover(e *Engine) {
	e.progressLocked(nil)
	e.moveLocked()
}

func TestChunksGoOnTraysBothWays(t *testing.T) {
	for name, step := range map[string]func(*Engine){
		"by the mover": stepByMover,
		"after a look that reserves and cancels": func(e *Engine) {
			e.canMoveLocked()
			stepByMover(e)
		},
		"drained once blocked": func(e *Engine) {
			e.progressLocked(nil)
			e.drainAllLocked()
			e.moveLocked()
		},
	} {
		t.Run(name, func(t *testing.T) {
			if onTrays := exchangeInSteps(t, startSteppedRanks(t, 2), 700_001, step); min(onTrays[0], onTrays[1]) == 0 {
				t.Errorf("the ranks found %v chunks on trays", onTrays)
			}
		})
	}
}

// Several goroutines of each rank exchange at once, with the ranks beside it and
// with itself, so that calls and the mover both take and keep trays.
func TestTraysKeepConcurrentExchangesApart(t *testing.T) {
	const rounds = 12
	sizes := []int{cellBody + 1, 2000, 8 << 10, 12_000, 40_000, 140_000}
	for _, count := range []int{3, 18} {
		t.Run(fmt.Sprint(count, " ranks"), func(t *testing.T) {
			ranks := startRanks(t, strings.Repeat("a", count), UntimedWaits, defaultSizesAndOwnCPUs)
			var results []<-chan error
			for _, r := range ranks {
				for tag, distance := range []int{0, 1, 1, count - 1} {
					to, from := (r.rank+distance)%count, (r.rank+count-distance)%count
					results = append(results, start(func() error {
						for i := range rounds {
							size := sizes[(i+tag)%len(sizes)]
							message := func(sender int) []byte { return noise(size, sender<<16|tag<<8|i) }
							got := bufferOf(size)
							h := r.Isend(message(r.rank), size, byteInfo, to, tag)
							_, err := r.Recv(t.Context(), "Recv", got, nil, from, tag)
							if _, _, sendErr := h.Wait(t.Context(), "Wait"); err != nil || sendErr != nil {
								return cmp.Or(err, sendErr)
							}
							if !bytes.Equal(got.Bytes, message(from)) {
								t.Errorf("message %d from %d to %d with tag %d arrived changed", i, from, r.rank, tag)
							}
						}
						return nil
					}))
				}
			}
			for _, result := range results {
				check(t, <-result)
			}
		})
	}
}
