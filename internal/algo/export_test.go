package algo

import "github.com/shmcomm/shmcomm/internal/engine"

// Thresholds lists the sizes of a rank's block, in bytes, at which that many
// ranks change algorithm.
func Thresholds(ranks int) []int {
	return []int{alwaysSmall, smallestShare, directReads / (ranks - 1), lendFrom, chainScanFrom, ringFrom, ranks * ringFrom, ranks * pipelineFrom}
}

// Boundaries lists those at which an algorithm needs another piece.
func Boundaries(ranks int, sizes engine.Sizes) []int {
	const inline = 80 // what a post holds without its stage
	room, segment := sizes.StageSlot, 4*sizes.StageSlot
	return []int{
		inline / ranks, inline, room / ranks, room, segment / ranks, 2 * segment / ranks, segment, ranks * segment,
		sizes.EagerLocal, sizes.EagerRemote, sizes.Chunk, sizes.Help,
	}
}

const StreamResultFrom = streamResultFrom
