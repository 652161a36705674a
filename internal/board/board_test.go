package board

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"

	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/sys"
)

const testRoom = 1024

// These are the errors of a refuser.
type (
	wouldWait struct {
		member int
		step   uint64
	}
	disputed struct {
		member int
		theirs frame.Signature
	}
)

func (w wouldWait) Error() string { return fmt.Sprintf("waits for step %d of %d", w.step, w.member) }
func (d disputed) Error() string  { return fmt.Sprintf("disputes %v with %d", d.theirs, d.member) }

// A refuser says what it was asked instead of doing it, so one goroutine can play every member.
type refuser struct{}

func (refuser) Await(_ context.Context, member int, flag hostmem.Flag) error {
	return wouldWait{member, flag.Target}
}

func (refuser) Dispute(_ context.Context, member int, theirs frame.Signature) error {
	return disputed{member, theirs}
}

func (refuser) Moving(int) {}

// An awaiter is a refuser that waits by calling a function.
type awaiter struct {
	refuser
	await func(hostmem.Flag)
}

func (a awaiter) Await(_ context.Context, _ int, flag hostmem.Flag) error {
	a.await(flag)
	return nil
}

// configsFor returns a Config for each rank of a new host.
func configsFor(members int, store annex.Store) []Config {
	const laneBytes = 16 << 10
	segment := sys.Aligned(hostmem.Size(members, laneBytes))
	configs := make([]Config, members)
	for rank := range configs {
		h := hostmem.Attach(hostmem.Config{Rank: rank, Size: members, Segment: segment, Annex: store, LaneBytes: laneBytes})
		configs[rank] = Config{Host: h, Members: h.Neighbors, Waiter: refuser{}, Room: testRoom}
	}
	return configs
}

func signature(seq uint64) *frame.Signature {
	return &frame.Signature{Seq: seq, Digest: 100 + seq, Call: frame.Call{seq, 2, 3}}
}

// newBoards returns each member's view of a board, in its first collective.
func newBoards(members int) []*Board {
	memory := sys.Aligned(Size(members, testRoom))
	var boards []*Board
	for _, config := range configsFor(members, new(annex.Heap)) {
		b := New(config, memory)
		b.Begin(signature(1))
		boards = append(boards, b)
	}
	return boards
}

// dataOf differs for each member and step.
func dataOf(member int, step uint64, size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(i%251 + 64*member + int(step))
	}
	return data
}

func expectError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func share(t *testing.T, b *Board, size int) {
	t.Helper()
	_, err := b.Share(t.Context(), dataOf(b.Rank, b.Step()+1, size))
	expectError(t, err, nil)
}

func expectPost(t *testing.T, reader *Board, member int, step uint64, size int) {
	t.Helper()
	data, err := reader.Read(t.Context(), member, step)
	if err != nil || !bytes.Equal(data, dataOf(member, step, size)) {
		t.Fatalf("step %d of member %d: read %d bytes and %v, not its %d", step, member, len(data), err, size)
	}
}

var postSizes = []int{0, 1, Inline, Inline + 1, testRoom}

func TestInlineAndStagedPostsAreReadBack(t *testing.T) {
	boards := newBoards(3)
	for step := uint64(1); step <= depth*uint64(len(postSizes)); step++ { // each size in each place
		size := postSizes[int(step)%len(postSizes)]
		_, err := boards[0].Read(t.Context(), 2, step)
		expectError(t, err, wouldWait{2, step})
		for _, b := range boards {
			share(t, b, size)
		}
		for _, b := range boards {
			for member := range boards {
				expectPost(t, b, member, step, size)
			}
		}
	}
}

// A reader that has posted step s may still be reading s-1, so a writer may use
// that post or stage again only when the reader has posted s+1.
func TestWriterRunsAheadUntilItWouldOverwrite(t *testing.T) {
	for size, places := range map[int]uint64{Inline: depth, testRoom: stages} {
		boards := newBoards(3)
		writer, slow := boards[0], boards[2]
		for range 2 {
			share(t, writer, size)
			share(t, boards[1], 0)
			share(t, slow, 0)
		}
		for range 3 * depth {
			for writer.Step() < slow.Step()+places-2 {
				share(t, writer, size)
				share(t, boards[1], 0)
			}
			_, err := writer.Prepare(t.Context(), size)
			expectError(t, err, wouldWait{2, slow.Step() + 1})
			for step := slow.Step() - 1; step <= writer.Step(); step++ {
				expectPost(t, slow, 0, step, size)
			}
			share(t, slow, 0)
		}
	}
}

func TestStagesHoldSeveralPostsForASlowReader(t *testing.T) {
	const size = testRoom/4 - 1
	boards := newBoards(2)
	writer, slow := boards[0], boards[1]
	for range 3 {
		for range 4*stages - 2 {
			share(t, writer, size)
		}
		for slow.Step() < writer.Step() {
			share(t, slow, 0)
			expectPost(t, slow, 0, slow.Step(), size)
		}
		for range 2 { // now the writer knows that every stage is free
			share(t, slow, 0)
			expectError(t, writer.Meet(t.Context(), nil, nil), nil)
		}
	}
}

func TestPostsOfAnySizeOutliveTheWritersLead(t *testing.T) {
	boards := newBoards(2)
	writer, slow := boards[0], boards[1]
	random, sizes := rand.New(rand.NewPCG(1, 2)), []int{0}
	for slow.Step() < 20*depth {
		for range random.IntN(2 * depth) {
			size := 1 + random.IntN(testRoom>>random.IntN(5))
			if _, err := writer.Share(t.Context(), dataOf(0, writer.Step()+1, size)); err != nil {
				break
			}
			sizes = append(sizes, size)
		}
		for step := max(slow.Step(), 2) - 1; step <= writer.Step(); step++ {
			expectPost(t, slow, 0, step, sizes[step])
		}
		for range min(random.Uint64N(depth), writer.Step()-slow.Step()) {
			share(t, slow, 0)
		}
	}
}

func TestAnnouncementHasASizeAndNoData(t *testing.T) {
	boards := newBoards(2)
	step, err := boards[0].Announce(t.Context(), 1<<40)
	expectError(t, err, nil)
	expectPost(t, boards[1], 0, step, 0)
	if size := boards[1].SizeOf(0, step); size != 1<<40 {
		t.Errorf("the size is %d", size)
	}
}

func TestAllPostedSparesTheLook(t *testing.T) {
	b := newBoards(2)[0]
	b.AllPosted(2) // untrue, so a look would have it wait
	b.AllPosted(1)
	for range depth {
		share(t, b, 0)
	}
	_, err := b.Prepare(t.Context(), 0)
	expectError(t, err, wouldWait{1, 3})
}

func TestPostWakesMemberThatAwaitsIt(t *testing.T) {
	boards := newBoards(2)
	host := boards[0].config.Host
	boards[0].config.Waiter = awaiter{await: func(flag hostmem.Flag) {
		bell := &host.Bells().Nap
		ticket := bell.Arm()
		flag.Sleepers.Add(host)
		share(t, boards[1], 8)
		if woken := bell.Ticket() != ticket; !woken || !flag.Raised() {
			t.Errorf("woken is %v and raised is %v", woken, flag.Raised())
		}
	}}
	expectPost(t, boards[0], 1, 1, 8)
}

func TestMeetGivesEveryMemberEveryPost(t *testing.T) {
	boards := newBoards(3)
	sizeOf := func(member int, step uint64) int { return postSizes[(member+int(step))%len(postSizes)] }
	var members sync.WaitGroup
	for _, b := range boards {
		b.config.Spins = b.Rank
		b.config.Waiter = awaiter{await: func(flag hostmem.Flag) {
			for !flag.Raised() {
				runtime.Gosched()
			}
		}}
		members.Go(func() {
			posts := make([][]byte, b.Size)
			for step := uint64(1); step <= 5*depth; step++ {
				if err := b.Meet(t.Context(), dataOf(b.Rank, step, sizeOf(b.Rank, step)), posts); err != nil {
					t.Error(err)
				}
				for member, data := range posts {
					if !bytes.Equal(data, dataOf(member, step, sizeOf(member, step))) {
						t.Errorf("step %d: member %d has the wrong post of member %d", step, b.Rank, member)
					}
				}
			}
		})
	}
	members.Wait()
}

func TestMeetWaitsForEveryMemberAndForItsPlace(t *testing.T) {
	boards := newBoards(3)
	share(t, boards[1], 0)
	expectError(t, boards[0].Meet(t.Context(), nil, nil), wouldWait{2, 1})

	ahead := newBoards(2)[0]
	for range depth - 2 {
		share(t, ahead, 0)
	}
	expectError(t, ahead.Meet(t.Context(), nil, nil), wouldWait{1, 1})
}

func TestPostOfAnotherCallIsDisputed(t *testing.T) {
	for _, size := range postSizes {
		boards := newBoards(2)
		boards[1].Begin(signature(2))
		share(t, boards[1], size)
		boards[1].Begin(signature(3)) // the dispute is about the post, not the latest call
		share(t, boards[1], size)

		want := disputed{1, *signature(2)}
		_, err := boards[0].Read(t.Context(), 1, 1)
		expectError(t, err, want)
		expectError(t, boards[0].Meet(t.Context(), nil, nil), want)
	}
}

func TestPostTooLargeForItsStageIsAnError(t *testing.T) {
	boards := newBoards(2)
	share(t, boards[1], 0)
	boards[1].post(1, 1).extent = extentOf(testRoom+1, firstStage)
	expectError(t, boards[0].Meet(t.Context(), nil, nil), errOverwritten)
}

func TestOwes(t *testing.T) {
	boards := newBoards(2)
	b := boards[0]
	expect := func(when string, want bool) {
		t.Helper()
		if b.Owes(1) != want {
			t.Errorf("%s, Owes is %v", when, !want)
		}
	}
	expect("before any post", false)
	share(t, b, 0)
	expect("after this member's post", true)
	share(t, boards[1], 0)
	expect("after both", false)
	share(t, b, 0)
	expect("after this member's second", true)
	b.Begin(signature(2))
	expect("in the next collective", false)
}
