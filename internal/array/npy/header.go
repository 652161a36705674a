package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/shmcomm/shmcomm/internal/fault"
)

// A header is the magic, two bytes of version, the length of the text, and the text:
// a Python dictionary, padded so that the data is aligned.
const (
	magic     = "\x93NUMPY"
	alignment = 64
	// maxText is the most that version 1 can hold. Only a structured type needs more.
	maxText = 1<<16 - 1
)

// Encode returns the header of an array in C order.
func Encode(descr string, shape []int) []byte {
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': %s, }", descr, tuple(shape))
	const before = len(magic) + 4
	text += strings.Repeat(" ", alignment-1-(before+len(text))%alignment) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(magic+"\x01\x00"), uint16(len(text))), text...)
}

// tuple writes a shape as Python does.
func tuple(shape []int) string {
	text := strings.ReplaceAll(strings.Trim(fmt.Sprint(shape), "[]"), " ", ", ")
	if len(shape) == 1 {
		text += ","
	}
	return "(" + text + ")"
}

// A Header is what a file says of its array.
type Header struct {
	Raw     []byte // all that comes before the data
	Descr   string // empty for a structured type
	Fortran bool
	Shape   []int
}

var (
	errNotNPY   = errors.New("it is not a .npy file")
	errArchive  = errors.New("it is a zip archive, as numpy.savez makes, and not a .npy file")
	errCutShort = errors.New("it ends within its header")
)

// ReadHeader reads one of version 1, 2 or 3.
func ReadHeader(r io.Reader) (*Header, error) {
	h := new(Header)
	next := func(n int) ([]byte, error) {
		b := make([]byte, n)
		n, err := io.ReadFull(r, b)
		h.Raw = append(h.Raw, b[:n]...)
		if err == io.EOF || err == io.ErrUnexpectedEOF {
			err = errCutShort
		}
		return b, err
	}
	start, err := next(len(magic) + 2)
	switch {
	case strings.HasPrefix(string(h.Raw), "PK\x03\x04"):
		return nil, errArchive
	case !strings.HasPrefix(magic, string(h.Raw[:min(len(h.Raw), len(magic))])):
		return nil, errNotNPY
	case err != nil:
		return nil, err
	}
	major, minor := start[len(magic)], start[len(magic)+1]
	if major < 1 || major > 3 || minor != 0 {
		return nil, fmt.Errorf("it is of .npy version %d.%d, and only 1.0, 2.0 and 3.0 are known", major, minor)
	}
	field, err := next(2 * min(int(major), 2))
	if err != nil {
		return nil, err
	}
	length := binary.LittleEndian.Uint32(append(field, 0, 0))
	if length > maxText {
		return nil, fmt.Errorf("its header claims to have %d bytes, and the limit is %d", length, maxText)
	}
	text, err := next(int(length))
	if err != nil {
		return nil, err
	}
	return h, h.parse(strings.TrimSpace(string(text)))
}

// entry matches the first of a dictionary's. A structured type is a list, and no other value has a bracket.
var entry = regexp.MustCompile(`(?s)^\s*['"](\w+)['"]\s*:\s*(?:['"]([^'"]+)['"]|(True|False)|\(([^()]*)\)|(\[.*\]))\s*(?:,\s*|$)`)

func (h *Header) parse(text string) error {
	bad := fmt.Errorf("its header makes no sense: %.200q", text)
	rest, opens := strings.CutPrefix(text, "{")
	rest, closes := strings.CutSuffix(rest, "}")
	var keys []string
	for rest != "" {
		m := entry.FindStringSubmatch(rest)
		if m == nil {
			return bad
		}
		switch key, quoted, truth, sizes, list := m[1], m[2], m[3], m[4], m[5]; {
		case key == "descr" && quoted+list != "":
			h.Descr = quoted
		case key == "fortran_order" && truth != "":
			h.Fortran = truth == "True"
		case key == "shape" && quoted+truth+list == "":
			if h.Shape = parseShape(sizes); h.Shape == nil {
				return bad
			}
		default:
			return bad
		}
		keys, rest = append(keys, m[1]), rest[len(m[0]):]
	}
	slices.Sort(keys)
	if !opens || !closes || !slices.Equal(keys, []string{"descr", "fortran_order", "shape"}) {
		return bad
	}
	return nil
}

// parseShape returns nil for anything but a list of sizes, which may be empty.
func parseShape(text string) []int {
	shape := []int{}
	for _, word := range strings.Fields(strings.ReplaceAll(text, ",", " ")) {
		size, err := strconv.Atoi(strings.TrimSuffix(word, "L")) // as Python 2 wrote them
		if err != nil || size < 0 {
			return nil
		}
		shape = append(shape, size)
	}
	return shape
}

// Check says why the file's bytes are not those of an array of that type and shape.
func (h *Header) Check(t Type, shape []int) error {
	mismatch := func(format string, args ...any) error { return fault.New(fault.ErrMismatch, format, args...) }
	switch {
	case h.Descr == "":
		return mismatch("it holds a structured type, not %s", t.Name)
	case h.Descr[1:] != t.Descr[1:] || !strings.ContainsAny(h.Descr[:1], "<>|="):
		return mismatch("it holds the type '%s', not %s, which is '%s'", h.Descr, t.Name, t.Descr)
	case h.Descr[0] == '>' && t.Descr[0] == '<':
		return mismatch("its byte order is big-endian ('%s'): save it with astype('%s')", h.Descr, t.Descr)
	case !slices.Equal(h.Shape, shape):
		return mismatch("it has the shape %s, not %s", tuple(h.Shape), tuple(shape))
	case h.Fortran:
		return mismatch("it is in Fortran order: save it with numpy.ascontiguousarray")
	}
	return nil
}
