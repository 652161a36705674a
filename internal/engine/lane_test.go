package engine

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestOneSenderCannotKeepAWildcardFromTheOthers(t *testing.T) {
	for name, spinRounds := range map[string]int{"crowded": 0, "spinning": spinRounds} {
		t.Run(name, func(t *testing.T) {
			ranks := startRanks(t, "aaaa", parking)
			ranks[0].locked(func(e *Engine) { e.duty.spinRounds = spinRounds })
			for _, sender := range ranks[1:] {
				for range 5 {
					check(t, sender.send(eagerSize, 0, 0))
				}
			}
			var sources []int
			for range 6 {
				status, err := ranks[0].Recv(t.Context(), "Recv", bufferOf(eagerSize), nil, AnySource, 0)
				check(t, err)
				sources = append(sources, status.Source)
			}
			if want := []int{1, 2, 3, 1, 2, 3}; !slices.Equal(sources, want) {
				t.Errorf("messages came from %v, want %v", sources, want)
			}
		})
	}
}

// Past 16 ranks the senders share lanes, fill them for each other, and move to their own.
func TestManySendersKeepOrderAndAreAllWoken(t *testing.T) {
	const each = 60
	sizes := []int{8, 24, 25, 88, 89, 1024, 3073, 5000, 16384, 16385, 70001, 140000}
	for _, count := range []int{3, 20} {
		ranks := startRanks(t, strings.Repeat("a", count), UntimedWaits, func(c *Config) {
			c.Crowded, c.Sizes = false, DefaultSizes
			c.Sizes.Budget = 1 << 20
		})
		message := func(sender, i int) []byte {
			return bytes.Repeat([]byte{byte(sender + i)}, sizes[rand.New(rand.NewPCG(uint64(sender), uint64(i))).IntN(len(sizes))])
		}
		var sent []<-chan error
		for _, r := range ranks {
			sent = append(sent, start(func() (err error) {
				var last Handle
				for i := 0; i < each && err == nil; i++ {
					data := message(r.rank, i)
					h := r.Isend(data, len(data), byteInfo, 0, i)
					if i > 0 {
						_, _, err = last.Wait(t.Context(), "Wait")
					}
					last = h
				}
				_, _, lastErr := last.Wait(t.Context(), "Wait")
				return cmp.Or(err, lastErr)
			}))
		}
		next, b := make([]int, count), bufferOf(slices.Max(sizes))
		for range count * each {
			status, err := ranks[0].Recv(t.Context(), "Recv", b, nil, AnySource, AnyTag)
			check(t, err)
			if i := next[status.Source]; status.Tag != i || !bytes.Equal(b.Bytes[:status.Count], message(status.Source, i)) {
				t.Fatalf("message %d of rank %d came as %+v, or with other data", i, status.Source, status)
			}
			next[status.Source]++
		}
		for _, result := range sent {
			check(t, <-result)
		}
	}
}
