package board

import (
	"testing"

	"github.com/shmcomm/shmcomm/internal/sys"
)

const loanSize = 3 * testRoom // more than a post could hold

// lend has b lend memory from Alloc, which it returns.
func lend(t *testing.T, b *Board) []byte {
	t.Helper()
	memory, err := b.config.Host.Alloc(loanSize)
	expectError(t, err, nil)
	copy(memory, dataOf(b.Rank, b.Step()+1, loanSize))
	_, err = b.Lend(t.Context(), memory)
	expectError(t, err, nil)
	return memory
}

// lentBoards returns boards on which member 0 has lent, and the others have made an empty post.
func lentBoards(t *testing.T, members int) (boards []*Board, memory []byte) {
	boards = newBoards(members)
	for _, b := range boards[1:] {
		share(t, b, 0)
	}
	return boards, lend(t, boards[0])
}

func TestLoanIsReadWhereItLies(t *testing.T) {
	boards, memory := lentBoards(t, 2)
	data, err := boards[1].Read(t.Context(), 0, 1)
	expectError(t, err, nil)
	if sys.Address(data) != sys.Address(memory) || len(data) != loanSize {
		t.Error("the reader has other memory than was lent")
	}
	expectError(t, boards[1].Settle(t.Context()), nil) // a borrower does not wait
	expectError(t, boards[0].Settle(t.Context()), nil)
}

func TestLenderWaitsForEveryMemberToSettle(t *testing.T) {
	boards, _ := lentBoards(t, 3)
	expectError(t, boards[1].Settle(t.Context()), nil)
	expectError(t, boards[0].Settle(t.Context()), wouldWait{2, 2})
}

func TestRecalledLoanFailsOnlyItsBorrowersWithTheLendersReason(t *testing.T) {
	boards, _ := lentBoards(t, 3)
	expectPost(t, boards[1], 0, 1, loanSize)
	boards[0].RecallLoans()
	expectError(t, boards[1].Settle(t.Context()), wouldWait{0, 0})
	expectError(t, boards[2].Settle(t.Context()), nil)
}

func TestMemberWithNothingOnLoanRecallsNothing(t *testing.T) {
	boards, _ := lentBoards(t, 2)
	expectError(t, boards[1].Settle(t.Context()), nil)
	expectError(t, boards[0].Settle(t.Context()), nil)

	lend(t, boards[1])
	share(t, boards[0], 0)
	expectPost(t, boards[0], 1, 3, loanSize)
	boards[0].RecallLoans()
	expectError(t, boards[0].Settle(t.Context()), nil)
}

func TestLoanThatCannotBeMappedIsCopied(t *testing.T) {
	boards, _ := lentBoards(t, 2)
	host := boards[1].config.Host
	store := &faultyStore{Store: host.Annex, mapError: errShort}
	host.Annex = store
	expectPost(t, boards[1], 0, 1, loanSize)

	boards[0].RecallLoans() // the copy may have been made too late
	expectError(t, boards[1].Settle(t.Context()), wouldWait{0, 0})

	store.readError = errShort
	_, err := boards[1].Read(t.Context(), 0, 1)
	expectError(t, err, errShort)
}

func TestOnlyLargeDataFromAllocIsWorthLending(t *testing.T) {
	b := newBoards(2)[0]
	memory, err := b.config.Host.Alloc(loanSize)
	expectError(t, err, nil)
	if !b.WorthLending(memory) || b.WorthLending(memory[:Inline]) || b.WorthLending(make([]byte, loanSize)) {
		t.Error("WorthLending is not for exactly what others can map and is too large to go inline")
	}
}
