package derive

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/flat"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Region gives the ranks of each host size zero bytes in common. They must agree on
// that size, and their own parts must between them cover all that will be touched.
func Region(ctx context.Context, x *collective.Context, size int, own hostmem.Part) (*hostmem.Region, error) {
	const none = -1
	host, team := x.Comm().Group().Host(), x.Level(0, 0)
	offset := int64(none)
	var failure error
	if team.Rank == 0 {
		if offset, failure = host.ClaimRegion(size); failure != nil {
			offset = none
		}
	}
	if err := flat.Bcast(ctx, &team, sys.BytesOf(&offset), 0); err != nil {
		return nil, err
	}
	var region *hostmem.Region
	if offset != none {
		region, failure = host.OpenRegion(offset, size, own)
	}
	if failure != nil {
		failure = fault.New(fault.ErrInvalid, "rank %d cannot get %d bytes of shared memory for its host: %v", x.Rank(), size, failure)
	}
	if err := Agree(ctx, x, failure); err != nil {
		if region != nil {
			region.Close()
		}
		return nil, err
	}
	return region, nil
}
