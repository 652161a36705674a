package choose

import (
	"testing"

	"github.com/shmcomm/shmcomm/internal/reduce"
)

// Sizes are spelled out, so that moving a threshold means changing a test.
const (
	kib  = 1 << 10
	gib  = 1 << 30
	room = 128 * kib
)

var (
	sum     = &reduce.Op{Code: reduce.Sum, Element: 8}
	inOrder = &reduce.Op{Code: reduce.SumInOrder, Element: 8}
	noSwap  = &reduce.Op{Code: reduce.NonCommutative, Element: 8}
	wide    = &reduce.Op{Code: reduce.Commutative, Element: room}
	tooWide = &reduce.Op{Code: reduce.Commutative, Element: room + 1}
)

// oneHost, apart, blocks and scattered are ranks on one host, on one each, and on two.
func oneHost(ranks int) *Shape {
	s := machine(1, ranks)
	s.Board = true
	return s
}
func apart(ranks int) *Shape { return machine(ranks, 1) }
func blocks(ranks int) *Shape {
	return &Shape{Ranks: ranks, Hosts: 2, Fewest: ranks / 2, Most: ranks - ranks/2, Contiguous: true, Room: room}
}
func scattered(ranks int) *Shape {
	s := blocks(ranks)
	s.Contiguous = false
	return s
}

func machine(hosts, each int) *Shape {
	return &Shape{Ranks: hosts * each, Hosts: hosts, Fewest: each, Most: each, Contiguous: true, Room: room}
}

// leaders is the team of a level above the hosts.
func leaders(ranks int) *Shape { return &Shape{Ranks: ranks, Room: room} }

func (s *Shape) forcing(set Set) *Shape {
	s.Forced = set
	return s
}

func (s *Shape) withRoom(room int) *Shape {
	s.Room = room
	return s
}

// expect takes one row of a table. The line of a failure says which.
func expect[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestBarrier(t *testing.T) {
	expect(t, oneHost(16).Barrier(), Direct)
	expect(t, oneHost(17).Barrier(), Leader)
	expect(t, blocks(3).Barrier(), TwoLevel)
	expect(t, apart(3).Barrier(), Dissemination)
	expect(t, leaders(3).Barrier(), Dissemination)
}

func TestBcast(t *testing.T) {
	expect(t, oneHost(64).Bcast(gib), Direct)
	expect(t, scattered(4).Bcast(gib), TwoLevel)
	expect(t, apart(3).Bcast(3*256*kib-1), Binomial)
	expect(t, apart(3).Bcast(3*256*kib), Pipeline)
	expect(t, leaders(3).Bcast(3*256*kib), Pipeline)
	expect(t, apart(2).Bcast(gib), Binomial)
}

func TestAllreduce(t *testing.T) {
	expect(t, oneHost(5).Allreduce(2*kib, sum), Direct)
	expect(t, oneHost(5).Allreduce(2*kib+1, sum), Sliced)
	expect(t, oneHost(16).Allreduce(8, sum), Direct)
	expect(t, oneHost(17).Allreduce(8, sum), Leader)
	expect(t, oneHost(128).Allreduce(8*kib, sum), Leader)
	expect(t, oneHost(128).Allreduce(8*kib+1, sum), Sliced)
	expect(t, oneHost(2).Allreduce(room, sum), Direct)
	expect(t, oneHost(2).Allreduce(room+1, sum), Sliced)
	expect(t, oneHost(4).Allreduce(gib, inOrder), Sliced)
	expect(t, oneHost(4).Allreduce(room, wide), Sliced)
	expect(t, oneHost(4).Allreduce(room+1, tooWide), Doubling)

	expect(t, scattered(4).Allreduce(8, sum), TwoLevel)
	expect(t, blocks(4).Allreduce(8, noSwap), TwoLevel)
	expect(t, scattered(4).Allreduce(8, noSwap), Doubling)
	expect(t, blocks(4).Allreduce(8, inOrder), Pipeline)
	expect(t, blocks(4).Allreduce(room, wide), TwoLevel)
	expect(t, blocks(4).Allreduce(room+1, tooWide), Doubling)

	expect(t, apart(4).Allreduce(4*64*kib-1, sum), Doubling)
	expect(t, apart(4).Allreduce(4*64*kib, sum), Ring)
	expect(t, leaders(4).Allreduce(4*64*kib, sum), Ring)
	expect(t, apart(7).Allreduce(gib, sum), Ring)
	expect(t, apart(8).Allreduce(128*kib-1, sum), Doubling)
	expect(t, apart(8).Allreduce(128*kib, sum), Halving)
	expect(t, leaders(1000).Allreduce(gib, sum), Halving)
	expect(t, apart(8).Allreduce(gib, noSwap), Doubling)
	expect(t, apart(4).Allreduce(gib, inOrder), Pipeline)
}

func TestReduce(t *testing.T) {
	expect(t, oneHost(5).Reduce(2*kib, sum), Direct)
	expect(t, oneHost(5).Reduce(2*kib+1, sum), Sliced)
	expect(t, oneHost(64).Reduce(8*kib, sum), Leader)
	expect(t, oneHost(64).Reduce(8*kib+1, sum), Sliced)
	expect(t, oneHost(2).Reduce(gib, sum), Direct)
	expect(t, oneHost(2).Reduce(gib, tooWide), Binomial)
	expect(t, blocks(4).Reduce(8, noSwap), TwoLevel)
	expect(t, scattered(4).Reduce(8, noSwap), Binomial)
	expect(t, blocks(4).Reduce(8, inOrder), Pipeline)
	expect(t, apart(7).Reduce(gib, sum), Binomial)
	expect(t, apart(8).Reduce(128*kib-1, sum), Binomial)
	expect(t, apart(8).Reduce(128*kib, sum), Halving)
	expect(t, apart(8).Reduce(gib, noSwap), Binomial)
}

func TestScan(t *testing.T) {
	expect(t, oneHost(4).Scan(gib, sum), Direct)
	expect(t, oneHost(5).Scan(32*kib-1, sum), Direct)
	expect(t, oneHost(5).Scan(32*kib, sum), Pipeline)
	expect(t, oneHost(16).Scan(8, inOrder), Direct)
	expect(t, oneHost(17).Scan(8, sum), Doubling)
	expect(t, oneHost(17).Scan(8, inOrder), Pipeline)
	expect(t, oneHost(2).Scan(room, wide), Direct)
	expect(t, oneHost(2).Scan(room+1, tooWide), Pipeline)
	expect(t, blocks(4).Scan(32*kib-1, noSwap), Doubling)
	expect(t, blocks(7).Scan(32*kib, noSwap), Pipeline)
	expect(t, blocks(8).Scan(32*kib, noSwap), Tree)
	expect(t, blocks(8).Scan(32*kib, inOrder), Pipeline)
	expect(t, oneHost(16).Scan(32*kib, sum), Pipeline)
	expect(t, oneHost(17).Scan(32*kib, sum), Tree)
}

func TestReduceScatter(t *testing.T) {
	expect(t, oneHost(4).withRoom(32).ReduceScatter(8, sum), Direct)
	expect(t, oneHost(5).withRoom(32).ReduceScatter(8, sum), Pairwise)
	expect(t, blocks(4).ReduceScatter(8, sum), TwoLevel)
	expect(t, blocks(4).ReduceScatter(8, noSwap), Bruck)
	expect(t, blocks(4).ReduceScatter(gib, noSwap), TwoLevel)
	expect(t, scattered(4).ReduceScatter(gib, noSwap), Pairwise)
	expect(t, apart(3).ReduceScatter(8, sum), Pairwise)
	expect(t, apart(4).ReduceScatter(4*kib, sum), Halving)
	expect(t, apart(4).ReduceScatter(4*kib, inOrder), Bruck)
	expect(t, apart(16).ReduceScatter(4*kib+1, sum), Pairwise)
	expect(t, apart(17).ReduceScatter(gib, sum), Halving)

	expect(t, machine(16, 2).CarriersReduce(4*kib, sum), false)
	expect(t, machine(16, 2).CarriersReduce(4*kib+1, sum), true)
	expect(t, machine(17, 2).CarriersReduce(gib, sum), false)
	expect(t, machine(17, 2).CarriersReduce(8, noSwap), true)
}

func TestOneCrowdedRankReducesForTheRest(t *testing.T) {
	for ranksPerCPU, limit := range map[int]int{2: 8 * kib, 4: 24 * kib, 12: 48 * kib} {
		s := oneHost(12)
		s.Crowded, s.RanksPerCPU = true, ranksPerCPU
		expect(t, s.Allreduce(8, sum), Direct)
		expect(t, s.Allreduce(limit, sum), Leader)
		expect(t, s.Reduce(limit, sum), Direct)
		expect(t, s.Allreduce(limit+1, sum)|s.Reduce(limit+1, sum), Sliced)
	}
}

func TestGather(t *testing.T) {
	crowded := oneHost(32)
	crowded.Crowded = true
	expect(t, oneHost(16).Gather(8), Direct)
	expect(t, oneHost(32).Gather(256), Leader)
	expect(t, oneHost(32).Gather(257), Direct)
	expect(t, crowded.Gather(8), Direct)
	expect(t, blocks(4).Gather(4*kib), TwoLevel)
	expect(t, blocks(4).Gather(4*kib+1), Pairwise)
	expect(t, apart(16).Gather(8), Pairwise)
	expect(t, apart(17).Gather(8), Binomial)
	expect(t, apart(1024).Scatter(kib), Binomial)
	expect(t, apart(1024).Scatter(kib+1), Pairwise)
}

func TestUneven(t *testing.T) {
	expect(t, oneHost(1024).Uneven(), Direct)
	expect(t, oneHost(65).withRoom(kib).Uneven(), Pairwise)
	expect(t, blocks(4).Uneven(), TwoLevel)
	expect(t, apart(17).Uneven(), Binomial)
	expect(t, oneHost(4).Alltoallv(), Direct)
	expect(t, apart(3).Alltoallv(), Pairwise)
	expect(t, apart(4).Alltoallv(), Bruck)
	expect(t, machine(1024, 4).Alltoallv(), TwoLevel)
	expect(t, machine(1025, 4).Alltoallv(), Bruck)
	expect(t, apart(65536).RelayLimit(), 256)
	expect(t, apart(8).AllgatherLimit(), 32*kib)
	expect(t, machine(1024, 4).SpeakerLimit(), 64)
	expect(t, oneHost(2).PartLimit(), 32*kib)
	expect(t, oneHost(33).PartLimit(), 4*kib-8)
}

func TestAllgather(t *testing.T) {
	expect(t, oneHost(16).Allgather(8), Direct)
	expect(t, oneHost(32).Allgather(256), Leader)
	expect(t, oneHost(32).Allgather(257), Direct)
	expect(t, oneHost(4).Allgather(gib), Direct)
	expect(t, oneHost(4).Allgather(gib+1), Ring)
	expect(t, scattered(4).Allgather(gib), TwoLevel)
	expect(t, apart(4).Allgather(32*kib), Doubling)
	expect(t, apart(4).Allgather(32*kib+1), Dissemination)
	expect(t, apart(4).Allgather(64*kib-1), Dissemination)
	expect(t, apart(4).Allgather(64*kib), Ring)
	expect(t, oneHost(4).Allgatherv(), Direct)
	expect(t, blocks(4).Allgatherv(), TwoLevel)
	expect(t, apart(3).Allgatherv(), Ring)
	expect(t, apart(4).Allgatherv(), Doubling)
}

func TestAlltoall(t *testing.T) {
	expect(t, oneHost(4).Alltoall(gib), Direct)
	expect(t, oneHost(4).Alltoall(gib+1), Pairwise)
	expect(t, oneHost(512).Alltoall(kib), Direct)
	expect(t, oneHost(513).Alltoall(kib), Pairwise)
	expect(t, oneHost(1024).Alltoall(128), Direct)
	expect(t, oneHost(1024).Alltoall(129), Pairwise)
	expect(t, apart(3).Alltoall(8), Pairwise)
	expect(t, apart(4).Alltoall(4*kib), Bruck)
	expect(t, apart(4).Alltoall(4*kib+1), Pairwise)
	expect(t, blocks(8).Alltoall(32*kib), TwoLevel)
	expect(t, blocks(8).Alltoall(32*kib+1), Pairwise)
	expect(t, blocks(8).SpeakersRelay(4*kib), true)
	expect(t, blocks(8).SpeakersRelay(4*kib+1), false)
	expect(t, machine(16, 128).Alltoall(8), TwoLevel)
	expect(t, machine(17, 128).Alltoall(8), Bruck)

	crowded := oneHost(17)
	expect(t, crowded.Alltoall(room+1), Direct)
	crowded.Crowded = true
	expect(t, crowded.Alltoall(room), Direct)
	expect(t, crowded.Alltoall(room+1), Pairwise)
	crowded.Ranks = 16
	expect(t, crowded.Alltoall(room+1), Direct)
}

func TestForcedAlgorithmRunsWhereverItCan(t *testing.T) {
	expect(t, oneHost(64).forcing(Direct).Barrier(), Direct)
	expect(t, oneHost(2).forcing(Leader).Barrier(), Leader)
	expect(t, oneHost(2).forcing(Dissemination).Barrier(), Dissemination)
	expect(t, apart(2).forcing(TwoLevel).Barrier(), TwoLevel)
	expect(t, oneHost(2).forcing(Pipeline).Bcast(1), Pipeline)
	expect(t, blocks(4).forcing(Binomial).Bcast(gib), Binomial)
	for _, a := range []Algorithm{Direct, Leader, Sliced, Ring, Doubling, Pipeline} {
		expect(t, oneHost(4).forcing(a).Allreduce(8, sum), a)
		expect(t, oneHost(4).forcing(a).Allreduce(gib, sum), a)
	}
	expect(t, oneHost(4).forcing(Pipeline|Ring).Allreduce(8, sum), Ring)
	expect(t, oneHost(4).forcing(Binomial).Reduce(8, sum), Binomial)
	expect(t, oneHost(4).forcing(Doubling).Scan(gib, sum), Doubling)
	expect(t, oneHost(4).forcing(Pairwise).ReduceScatter(8, sum), Pairwise)
	expect(t, oneHost(4).forcing(Ring).Allgather(1), Ring)
	expect(t, oneHost(4).forcing(Ring).Allgatherv(), Ring)
	expect(t, oneHost(1024).forcing(Direct).Alltoall(kib), Direct)
}

func TestForcedAlgorithmIsIgnoredWhereItCannot(t *testing.T) {
	expect(t, oneHost(4).forcing(Ring).Barrier(), Direct)
	expect(t, oneHost(4).forcing(TwoLevel).Barrier(), Direct)
	expect(t, leaders(4).forcing(TwoLevel).Barrier(), Dissemination)
	expect(t, blocks(4).forcing(Direct|Sliced|Leader).Allreduce(8, sum), TwoLevel)
	expect(t, apart(4).forcing(Ring).Allreduce(gib, noSwap), Doubling)
	expect(t, blocks(4).forcing(TwoLevel|Ring|Doubling).Allreduce(8, inOrder), Pipeline)
	expect(t, oneHost(4).forcing(Leader).Bcast(8), Direct)
	expect(t, apart(4).forcing(Binomial).Reduce(8, inOrder), Pipeline)
	expect(t, apart(4).forcing(Doubling).Scan(8, inOrder), Pipeline)
	expect(t, oneHost(5).withRoom(4).forcing(Direct).Alltoall(1), Pairwise)
}

func TestFlatAndMessagesRuleAlgorithmsOut(t *testing.T) {
	expect(t, oneHost(4).forcing(Flat).Barrier(), Direct)
	expect(t, blocks(4).forcing(Flat|TwoLevel).Barrier(), Dissemination)
	expect(t, blocks(4).forcing(Messages).Bcast(8), Binomial)
	expect(t, oneHost(4).forcing(Messages|Direct).Allreduce(8, sum), Doubling)
	expect(t, oneHost(4).forcing(Messages).Allreduce(gib, sum), Ring)
}

// A rank on the short cut must meet one that has asked the table.
func TestOneStepImpliesDirect(t *testing.T) {
	for ranks := 1; ranks <= 18; ranks++ {
		for _, s := range []*Shape{oneHost(ranks), oneHost(ranks).withRoom(256), oneHost(ranks).forcing(Sliced), blocks(ranks)} {
			for size := 0; size <= 9*kib; size += 8 {
				if size <= s.OneStepUpTo() && (s.Barrier()|s.Allreduce(size, sum) != Direct || size > s.Room || size >= LendFrom) {
					t.Fatalf("%+v: %d bytes are not one step of Direct", s, size)
				}
			}
		}
	}
	expect(t, oneHost(1).OneStepUpTo(), -1)
	expect(t, oneHost(17).OneStepUpTo(), -1)
	expect(t, oneHost(2).OneStepUpTo(), 8*kib-1)
	expect(t, oneHost(9).OneStepUpTo(), kib)
}

func TestPieceSizes(t *testing.T) {
	expect(t, PostSize(1, room), 16*kib)
	expect(t, PostSize(100*kib, room), 25*kib)
	expect(t, PostSize(gib, room), room)
	expect(t, PostSize(1, 256), 256)
	expect(t, apart(8).AllreduceSegment(), 512*kib)
	expect(t, apart(9).AllreduceSegment(), 1024*kib)
	expect(t, apart(1000).AllreduceSegment(), 4096*kib)
	expect(t, apart(16).TreeSegment(), 512*kib)
	expect(t, apart(256).TreeSegment(), 256*kib)
}

func TestRails(t *testing.T) {
	expect(t, blocks(8).Rails(512*kib-1), 1)
	expect(t, blocks(8).Rails(512*kib), 4)
	expect(t, blocks(5).Rails(gib), 2)
	expect(t, blocks(128).Rails(gib), 4)
	expect(t, oneHost(8).Rails(gib), 1)
}
