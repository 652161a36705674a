package hostmem

import (
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A Region is a range of the annex that a host's ranks all hand to their programs:
//
//	the count of ranks that have it open, in a page of its own | the data
//
// A program may keep a slice of it for ever. So neither its offset nor its address is
// used again, and closing it leaves blank pages in its place.
type Region struct {
	Data []byte

	store   annex.Store
	offset  int64
	mapping []byte
}

// regionHeader keeps the data on a page boundary.
const regionHeader = annex.Granule

func regionSize(size int) int { return regionHeader + annex.RoundUp(size, annex.Granule) }

// ClaimRegion returns the offset at which the host's ranks are to open a region
// of size zero bytes. It fails if the host has not that much memory.
func (h *Host) ClaimRegion(size int) (int64, error) {
	if err := sys.CheckMemory(int64(size)); err != nil {
		return 0, err
	}
	return h.claimFresh(regionSize(size)), nil
}

// OpenRegion maps a region, and gives one part of it its memory. No byte may
// be touched until some rank has done so for it.
func (h *Host) OpenRegion(offset int64, size int, own Part) (*Region, error) {
	if err := h.Annex.Reserve(offset, LineSize); err != nil {
		return nil, err
	}
	mapping, err := h.Annex.Map(offset, regionSize(size))
	if err != nil {
		return nil, err
	}
	r := &Region{Data: mapping[regionHeader:][:size:size], store: h.Annex, offset: offset, mapping: mapping}
	r.users().Add(1)
	if err := h.Annex.Reserve(offset+int64(regionHeader+own.Offset), own.Size); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Region) users() *atomic.Int64 { return sys.At[atomic.Int64](r.mapping) }

// Close is for one call on each rank, and works even after the job. The memory goes with the last.
func (r *Region) Close() {
	r.store.Retire(r.offset, r.mapping, r.users().Add(-1) == 0)
}
