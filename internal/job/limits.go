package job

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// The largest job, and the most of its ranks that may share a host.
const (
	MaxRanks        = 65536
	MaxRanksPerHost = 1024
)

// longestTimeout leaves room to add timeouts to clocks without overflow.
const longestTimeout = 365 * 24 * time.Hour

// ParseTimeout reads a time such as "30s" or "5m", or bare seconds.
func ParseTimeout(text string) (time.Duration, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return 0, errors.New("want a positive time, such as 30s or 5m")
	}
	return min(d, longestTimeout), nil
}
