package main

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

const (
	symmetric = "%%MatrixMarket matrix coordinate real symmetric\n"
	general   = "%%MatrixMarket matrix coordinate real general\n"
	clean     = symmetric + "% a comment\n2 2 3\n1 1 4\n2 1 -1.5\n2 2 3\n"
)

func TestEverySpellingReadsAlike(t *testing.T) {
	want := matrix{{{0, 4}, {1, -1.5}}, {{0, -1.5}, {1, 3}}}
	for _, text := range []string{
		clean,
		"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"\n" + strings.ReplaceAll(clean, "\n", " \n\n  "),
		strings.ToUpper(strings.ReplaceAll(strings.TrimSpace(clean), " ", "\t")),
		symmetric + "2 2 3\n2 2 0.3D+1\n1 2 -15e-1 % the upper triangle\n1 1 +4.\n",
		general + "2 2 5\n1 1 1\n1 2 -1.5\n2 1 -1.5\n2 2 3\n1 1 3\n",
	} {
		if got, err := readMarket("a", strings.NewReader(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestABadFileGivesLineAndCause(t *testing.T) {
	for _, bad := range [][2]string{
		{"", "a:1: the file ends before"},
		{"2 2 3\n", "a:1: want a header"},
		{strings.Replace(clean, "coordinate", "array", 1), "a:1: the format"},
		{strings.Replace(clean, "real", "pattern", 1), "a:1: the values"},
		{strings.Replace(clean, "symmetric", "skew-symmetric", 1), "a:1: the matrix must be symmetric"},
		{symmetric + "2 2\n", "a:2: want three"},
		{symmetric + "2 3 4\n", "a:2: the matrix must be square"},
		{symmetric + "2000000000 2000000000 1\n1 1 1\n", "a:2: the matrix is not positive definite"},
		{symmetric + "2 2 2000000000\n1 1 1\n", "a:3: the file ends after 1 of"},
		{symmetric + "2 2 2\n0 1 1\n", "a:3: the row must be from 1 to 2"},
		{symmetric + "2 2 2\n1 3 1\n", "a:3: the column"},
		{symmetric + "2 2 2\n1 1\n", "a:3: want a row"},
		{symmetric + "2 2 2\n1 1 1,5\n", "a:3: the value"},
		{symmetric + "2 2 2\n1 1 NaN\n", "a:3: the value"},
		{symmetric + "2 2 4\n1 2 1\n2 1 1\n", "a:4: a symmetric file lists one triangle"},
		{symmetric + strings.Repeat("%", maxLine+1), "a:2: the line is longer"},
		{clean + "1 1 1\n", "a:7: more entries"},
		{strings.Replace(clean, "symmetric", "general", 1), "a: the matrix is not symmetric: entry (2, 1)"},
		{symmetric + "2 2 2\n1 1 1\n2 1 1\n", "a: the matrix is not positive definite: entry (2, 2) is 0"},
	} {
		if _, err := readMarket("a", strings.NewReader(bad[0])); !strings.HasPrefix(fmt.Sprint(err), bad[1]) {
			t.Errorf("%.90q: got %v, want %s", bad[0], err, bad[1])
		}
	}
}
