package job

import "testing"

func TestPhrase(t *testing.T) {
	var even []int
	for rank := range 100 {
		even = append(even, 2*rank)
	}
	for want, ranks := range map[string][]int{
		"rank 3":        {3},
		"ranks 1,4-6,9": {1, 4, 5, 6, 9},
		"ranks 0,2,4,6,8,10,12,14,16,18,20,22 and 88 more": even,
	} {
		if got := RankPhrase(ranks); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
