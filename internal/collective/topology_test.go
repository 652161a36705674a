package collective

import (
	"reflect"
	"slices"
	"testing"
)

// worldIn returns one rank's world. Racks, unless it is empty, has a letter for each rank's rack.
func worldIn(t *testing.T, hosts, racks string, rank int) *Comm {
	config := configFor(hosts, rank)
	if racks != "" {
		config.Above = append(config.Above, func(id HostID) int { return int(racks[id.Host]) })
	}
	return newWorld(t, config)
}

func TestTopology(t *testing.T) {
	const o = outside
	for _, c := range []struct {
		name, hosts, racks string
		rank               int
		want               Topology
	}{
		{"one host", "aaa", "", 1, Topology{Hosts: 1, Order: []int{0, 1, 2}, Contiguous: true, Levels: []Level{
			{[]int{0, 1, 2}, []int{0, 1, 2, 3}, []int32{0, 1, 2}},
			{[]int{0}, []int{0, 3}, []int32{0, 0, 0}},
		}}},
		{"blocks", "aabbbc", "", 3, Topology{Hosts: 3, Host: 1, Order: []int{0, 1, 2, 3, 4, 5}, Contiguous: true, Levels: []Level{
			{[]int{2, 3, 4}, []int{2, 3, 4, 5}, []int32{o, o, 0, 1, 2, o}},
			{[]int{0, 2, 5}, []int{0, 2, 5, 6}, []int32{0, 0, 1, 1, 1, 2}},
		}}},
		{"round robin", "ababa", "", 3, Topology{Hosts: 2, Host: 1, Order: []int{0, 2, 4, 1, 3}, Levels: []Level{
			{[]int{1, 3}, []int{3, 4, 5}, []int32{o, 0, o, 1, o}},
			{[]int{0, 1}, []int{0, 3, 5}, []int32{0, 1, 0, 1, 0}},
		}}},
		{"racks in blocks", "aabccd", "xxxyyy", 4, Topology{Hosts: 4, Host: 2, Order: []int{0, 1, 2, 3, 4, 5}, Contiguous: true, Levels: []Level{
			{[]int{3, 4}, []int{3, 4, 5}, []int32{o, o, o, 0, 1, o}},
			{[]int{3, 5}, []int{3, 5, 6}, []int32{o, o, o, 0, 0, 1}},
			{[]int{0, 3}, []int{0, 3, 6}, []int32{0, 0, 0, 1, 1, 1}},
		}}},
		{"racks that alternate", "aabccd", "yyxyyx", 5, Topology{Hosts: 4, Host: 3, Order: []int{0, 1, 3, 4, 2, 5}, Levels: []Level{
			{[]int{5}, []int{5, 6}, []int32{o, o, o, o, o, 0}},
			{[]int{2, 5}, []int{4, 5, 6}, []int32{o, o, 0, o, o, 1}},
			{[]int{0, 2}, []int{0, 4, 6}, []int32{0, 0, 1, 0, 0, 1}},
		}}},
	} {
		got := *worldIn(t, c.hosts, c.racks, c.rank).Topology()
		got.ByHost, got.Fewest, got.Most = Level{}, 0, 0 // the next test has these
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s:\n got %+v\nwant %+v", c.name, got, c.want)
		}
	}
}

func TestHostsAreListedWhateverLevelsLieBetween(t *testing.T) {
	topology := worldIn(t, "aabccdc", "yyxyyxy", 5).Topology()
	var got [][]int
	for host := range topology.Hosts {
		got = append(got, topology.On(host))
	}
	if want := [][]int{{0, 1}, {3, 4, 6}, {2}, {5}}; !reflect.DeepEqual(got, want) || topology.Fewest != 1 || topology.Most != 3 {
		t.Errorf("got %v, with from %d to %d ranks; want %v", got, topology.Fewest, topology.Most, want)
	}
}

func TestRailsShareNoRankAndTheFirstHasTheRoot(t *testing.T) {
	const root = 6
	x := worldIn(t, "ababbaa", "", 0).context
	for rail, want := range [][2]int{{root, 1}, {0, 3}, {2, 4}} {
		host, top := x.Rail(0, root, rail), x.Rail(1, root, rail)
		if got := [2]int{top.InComm(0), top.InComm(1)}; got != want || host.InComm(host.Speaker) != want[0] {
			t.Errorf("rail %d is ranks %v, and %d speaks on the first host; want %v", rail, got, host.InComm(host.Speaker), want)
		}
	}
}

func TestRootStandsInForTheLeaderOfItsMember(t *testing.T) {
	x := worldIn(t, "aabccd", "xxxyyy", 3).context
	for _, c := range []struct {
		level, root, speaker int
		ranks                []int
	}{
		{0, 4, 1, []int{3, 4}},
		{0, 1, 0, []int{3, 4}},
		{1, 4, 0, []int{4, 5}},
		{1, 5, 1, []int{3, 5}},
		{1, 2, 0, []int{3, 5}},
		{2, 2, 0, []int{2, 3}},
		{2, 5, 1, []int{0, 5}},
	} {
		team := x.Level(c.level, c.root)
		var ranks []int
		for member := range team.Size {
			ranks = append(ranks, team.InComm(member))
		}
		if team.Speaker != c.speaker || !slices.Equal(ranks, c.ranks) || (team.Board != nil) != (c.level == 0) {
			t.Errorf("%+v: got speaker %d and ranks %v, with board %p", c, team.Speaker, ranks, team.Board)
		}
	}
}
