package board

import (
	"errors"
	"testing"

	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
)

var errShort = errors.New("memory is short")

// A faultyStore fails as it is told to, and counts its mappings and what would be system calls.
type faultyStore struct {
	annex.Store
	mapError, reserveError, readError error
	mappings, calls                   int
}

func (s *faultyStore) Reserve(int64, int) error {
	s.calls++
	return s.reserveError
}

func (s *faultyStore) Discard(pages []byte) error {
	s.calls++
	return s.Store.Discard(pages)
}

func (s *faultyStore) Map(offset int64, size int) ([]byte, error) {
	if s.mapError != nil {
		return nil, s.mapError
	}
	s.mappings++
	s.calls++
	return s.Store.Map(offset, size)
}

func (s *faultyStore) Unmap(offset int64, mapping []byte) {
	s.mappings--
	s.calls++
	s.Store.Unmap(offset, mapping)
}

func (s *faultyStore) ReadAt(data []byte, offset int64) (int, error) {
	if s.readError != nil {
		return 0, s.readError
	}
	return s.Store.ReadAt(data, offset)
}

func faultyPair() ([]Config, *faultyStore) {
	store := &faultyStore{Store: new(annex.Heap)}
	return configsFor(2, store), store
}

func create(t *testing.T, config Config, id uint64) *Board {
	t.Helper()
	b, err := Create(config, id)
	expectError(t, err, nil)
	b.Begin(signature(1))
	return b
}

func TestLastToCloseGivesTheRangeBack(t *testing.T) {
	const id = 1<<63 + 5 // its top bits do not fit beside the count
	configs, _ := faultyPair()
	first := create(t, configs[0], id)
	second, err := Open(configs[1], id, first.Offset())
	expectError(t, err, nil)
	second.Begin(signature(1))
	share(t, first, testRoom)

	first.Close()
	expectPost(t, second, 0, 1, testRoom)
	if create(t, configs[0], 2).Offset() == second.Offset() {
		t.Error("the range was given back while a member had it")
	}
	second.Close()
	next := create(t, configs[1], 3)
	if next.Offset() != second.Offset() {
		t.Errorf("the next board is at %d, not %d", next.Offset(), second.Offset())
	}
	_, err = next.Read(t.Context(), 0, 1)
	expectError(t, err, wouldWait{0, 1}) // the old post is gone
}

func TestLateOpenFindsTheBoardGone(t *testing.T) {
	configs, store := faultyPair()
	b := create(t, configs[0], 1)
	b.Close()
	_, err := Open(configs[1], 1, b.Offset())
	expectError(t, err, ErrGone)

	next := create(t, configs[0], 2)
	_, err = Open(configs[1], 1, next.Offset())
	expectError(t, err, ErrGone)
	next.Close()
	configs[1].Host.Detach()
	if store.mappings != 1 || create(t, configs[0], 3).Offset() != b.Offset() {
		t.Error("a failed Open has kept a mapping or the range")
	}
}

func TestFailedCreateGivesTheRangeBack(t *testing.T) {
	configs, store := faultyPair()
	for _, failure := range []*error{&store.mapError, &store.reserveError} {
		*failure = errShort
		_, err := Create(configs[0], 1)
		expectError(t, err, errShort)
		*failure = nil
	}
	if offset := create(t, configs[0], 1).Offset(); offset != 0 {
		t.Errorf("the first board is at %d", offset)
	}
}

func TestBoardIsReusedWithoutSystemCalls(t *testing.T) {
	configs, store := faultyPair()
	for id := range uint64(3) {
		before := store.calls
		first := create(t, configs[0], id)
		second, err := Open(configs[1], id, first.Offset())
		expectError(t, err, nil)
		share(t, first, Inline)
		first.Close()
		second.Close()
		if id > 0 && store.calls != before {
			t.Errorf("board %d took %d", id, store.calls-before)
		}
	}
}

func TestReusedBoardForgetsARecall(t *testing.T) {
	configs, _ := faultyPair()
	old := create(t, configs[0], 1)
	offset := old.Offset()
	old.header.recalled.Store(1)
	old.Close()
	if b := create(t, configs[0], 2); b.Offset() != offset || b.header.recalled.Load() != 0 {
		t.Errorf("the next board is at %d, not %d, or its loans are recalled", b.Offset(), offset)
	}
}

func TestFewClosedBoardsKeepMemoryOrMappings(t *testing.T) {
	const count = 50
	configs, store := faultyPair()
	var boards []*Board
	for id := range uint64(count) {
		boards = append(boards, create(t, configs[0], id))
	}
	for _, b := range boards {
		b.Close()
	}
	warm := 0
	for range count {
		if _, isWarm := configs[0].Host.ClaimRange(rangeClass(2), rangeSize(configs[0])); isWarm {
			warm++
		}
	}
	if warm > count/5 || store.mappings > count/5 {
		t.Errorf("%d are warm, and %d mapped", warm, store.mappings)
	}
}

func TestOnlyStagedPostNeedsMoreMemory(t *testing.T) {
	configs, store := faultyPair()
	b := create(t, configs[0], 1)
	store.reserveError = errShort
	share(t, b, Inline)
	_, err := b.Prepare(t.Context(), Inline+1)
	expectError(t, err, errShort)
}
