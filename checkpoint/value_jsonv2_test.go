//go:build goexperiment.jsonv2

package checkpoint_test

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"testing"
)

type streamed struct{ N int }

func (s streamed) MarshalJSONTo(e *jsontext.Encoder) error { return json.MarshalEncode(e, s.N) }
func (s *streamed) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	return json.UnmarshalDecode(d, &s.N)
}

func TestTheMethodsOfJSONv2Apply(t *testing.T) {
	wantKept(t, streamed{1})
	wantLoaded(t, 1, streamed{1})
	wantRefused(t, struct {
		streamed
		Step int
	}{streamed{1}, 5000}, ".Step", "5000 would be lost")
}
