package datatype

import (
	"testing"
	"time"
)

func TestFingerprintsFollowStructureNotTypeNames(t *testing.T) {
	type celsius float64
	type list struct{ Next *list }
	type chain struct{ Next *chain }
	for _, pair := range [][2]*Info{
		{Of[celsius](), Of[float64]()},
		{Of[list](), Of[chain]()},
	} {
		if pair[0].ID != pair[1].ID {
			t.Errorf("%s and %s differ", pair[0].Type, pair[1].Type)
		}
	}
	seen := map[uint64]*Info{}
	for _, info := range []*Info{
		Of[int64](), Of[uint64](), Of[float64](), Of[[2]int32](), Of[[3]int32](), Of[struct{ X, Y int32 }](), Of[struct{ Y, X int32 }](),
		Of[[]int64](), Of[*int64](), Of[string](), Of[map[string]int](), Of[map[int]string](), Of[time.Time](), Of[any](),
	} {
		if other := seen[info.ID]; other != nil {
			t.Errorf("%s and %s are alike", info.Type, other.Type)
		}
		seen[info.ID] = info
	}
}

func TestOnlyPointerFreeTypesArePlain(t *testing.T) {
	if !Of[[2]struct{ c complex64 }]().Plain || Of[[2]struct{ s string }]().Plain || Of[[]int]().Plain || Of[[]int]().Element != Of[int]() {
		t.Error("a type is classed wrongly")
	}
}
