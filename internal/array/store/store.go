// Package store writes and reads a divided array as one .npy file. Its functions that take
// a collective's context run on all ranks, and a failure is the same Refusal on each.
//
// A block lies in the file as many short runs, so no rank writes its own. The file is
// cut into chunks, and each rank has a range of them. In each round every rank gathers one
// chunk from its owners and writes it in one call, or reads one and deals it out.
package store

import (
	"hash/crc32"
	"slices"

	"github.com/shmcomm/shmcomm/internal/array"
	"github.com/shmcomm/shmcomm/internal/array/npy"
)

// An Array is what a file holds.
type Array struct {
	Cells []int    // along each axis
	Type  npy.Type // of a cell, in memory
	Side  array.Side
	Data  []byte
	// Replicated says that every rank holds all of it, and not only its block.
	Replicated bool
}

// Shape is the file's: the array's axes, and then those of an element.
func (a *Array) Shape() []int { return slices.Concat(a.Cells, a.Type.Axes) }

func (a *Array) String() string { return array.Spell(a.Shape()) + " × " + a.Type.Name() }

// packing converts items to those of a file that is written.
func (a *Array) packing() *npy.Conversion {
	conversion, _ := npy.NewConversion(a.Type.Packed(), a.Type) // a type holds its own values
	return conversion
}

// Checksum is that of this rank's data, without the padding of structs.
func (a *Array) Checksum() (crc uint32) {
	packing, size := a.packing(), a.Type.Size
	if !packing.Needed() || size == 0 {
		return crc32.ChecksumIEEE(a.Data)
	}
	items := max(MinChunk/size, 1)
	packed := make([]byte, items*size)
	for piece := range slices.Chunk(a.Data, items*size) {
		crc = crc32.Update(crc, crc32.IEEETable, packing.Do(packed, piece, len(piece)/size))
	}
	return crc
}
