package codec

import (
	"sync"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

// timeMarshaler stands in for time.Time's own, which keeps only the zone's
// offset: a day added across a change of clocks would then land an hour off.
var timeMarshaler = newMarshaler(marshalTime, unmarshalTime)

type wireTime struct {
	Seconds     int64
	Nanoseconds int
	Location    string // empty for a fixed zone
	Zone        string
	Offset      int
}

func marshalTime(t *time.Time) ([]byte, error) {
	w := wireTime{Seconds: t.Unix(), Nanoseconds: t.Nanosecond(), Location: t.Location().String()}
	w.Zone, w.Offset = t.Zone()
	switch start, end := t.ZoneBounds(); {
	case t.Location() == time.Local:
		w.Location = "Local"
	case t.Location() != time.UTC && start.IsZero() && end.IsZero() && w.Location == w.Zone:
		w.Location = ""
	}
	return msgpack.Marshal([]any{w.Seconds, w.Nanoseconds, w.Location, w.Zone, w.Offset})
}

// unmarshalTime uses the sender's location if this host knows it and reads the
// same clock time in it. Otherwise a fixed zone keeps that reading.
func unmarshalTime(t *time.Time, data []byte) error {
	var w wireTime
	if err := msgpack.Unmarshal(data, &w); err != nil {
		return err
	}
	*t = time.Unix(w.Seconds, int64(w.Nanoseconds))
	if location := LocationNamed(w.Location); location != nil {
		*t = t.In(location)
		if zone, offset := t.Zone(); zone == w.Zone && offset == w.Offset {
			return nil
		}
	}
	*t = t.In(time.FixedZone(w.Zone, w.Offset))
	return nil
}

var locations sync.Map // name to *time.Location, since loading one reads a file

// LocationNamed returns nil for an empty or unknown name.
func LocationNamed(name string) *time.Location {
	if name == "" {
		return nil
	}
	cached, ok := locations.Load(name)
	if !ok {
		location, _ := time.LoadLocation(name)
		cached, _ = locations.LoadOrStore(name, location)
	}
	return cached.(*time.Location)
}
