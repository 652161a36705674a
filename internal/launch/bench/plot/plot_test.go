package plot

import (
	"bytes"
	"encoding/xml"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

const awkward = `<a & "b">`

func TestChartsAreWellFormedAtTheExtremes(t *testing.T) {
	for name, draw := range map[string]func(*bytes.Buffer){
		"one point": func(w *bytes.Buffer) { Curves(w, "title", "", []Curve{{awkward, []Point{{0, 0}}}}, nil, nil) },
		"wide": func(w *bytes.Buffer) {
			Curves(w, "title", awkward, []Curve{{"a", []Point{{1, 3}, {1 << 30, 2e9}}}}, nil, nil)
		},
		"one sample": func(w *bytes.Buffer) {
			instant := Histogram{"h", spec.Timing{Calls: 1, Tail: spec.Samples{0: 1}.Tail()}}
			Curves(w, "title", "", []Curve{{"a", []Point{{0, 0}}}}, []Histogram{instant}, []string{awkward})
		},
	} {
		var w bytes.Buffer
		draw(&w)
		var svg struct {
			Texts []string `xml:"text"`
		}
		if err := xml.Unmarshal(w.Bytes(), &svg); err != nil || !slices.Contains(svg.Texts, awkward) {
			t.Errorf("%s: texts %q, %v", name, svg.Texts, err)
		}
		if strings.Contains(w.String(), "NaN") || strings.Contains(w.String(), "Inf") {
			t.Errorf("%s has a position that is no number:\n%s", name, &w)
		}
	}
}
