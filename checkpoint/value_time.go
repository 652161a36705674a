package checkpoint

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/shmcomm/shmcomm/internal/datatype/codec"
)

var timeType = reflect.TypeFor[time.Time]()

// encodeTime adds the name of a location whose clocks change. With only the
// offset, a day that is added across such a change would land an hour off.
func (e *encoder) encodeTime(t time.Time) error {
	text, err := t.MarshalText()
	if err != nil {
		return err
	}
	if start, end := t.ZoneBounds(); t.Location() != time.Local && !(start.IsZero() && end.IsZero()) {
		text = fmt.Appendf(text, "[%s]", t.Location())
	}
	return e.leaf(string(text))
}

func (d *decoder) decodeTime(t *time.Time) error {
	var text string
	if err := d.Decode(&text); err != nil {
		return err
	}
	instant, name, located := strings.Cut(text, "[")
	if err := t.UnmarshalText([]byte(instant)); err != nil || !located {
		return err
	}
	name = strings.TrimSuffix(name, "]")
	location := codec.LocationNamed(name)
	if location == nil {
		return fmt.Errorf("this host does not know the time zone %q; import time/tzdata", name)
	}
	*t = t.In(location)
	return nil
}
