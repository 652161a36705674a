package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/shmcomm/shmcomm/internal/fault"
)

// A header is the magic, two bytes of version, the length of the text, and the text:
// a Python dictionary, padded so that the data is aligned.
const (
	magic     = "\x93NUMPY"
	alignment = 64
	maxText   = 1 << 20
)

// Encode returns the header, of version 1, of an array in C order.
func Encode(descr string, shape []int) []byte {
	text := fmt.Sprintf("{'descr': %s, 'fortran_order': False, 'shape': %s, }", quoted(descr), spellShape(shape))
	const before = len(magic) + 4
	text += strings.Repeat(" ", alignment-1-(before+len(text))%alignment) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(magic+"\x01\x00"), uint16(len(text))), text...)
}

// A Header is what a file says of its array.
type Header struct {
	Raw     []byte // all that comes before the data
	Type    Type   // with no axes
	Fortran bool
	Shape   []int
}

var (
	errNotNPY   = errors.New("it is not a .npy file")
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
	if major < 3 {
		text = fromLatin1(text)
	}
	return h, h.parse(strings.TrimSpace(string(text)))
}

func fromLatin1(text []byte) (converted []byte) {
	for _, b := range text {
		converted = utf8.AppendRune(converted, rune(b))
	}
	return converted
}

func (h *Header) parse(text string) error {
	entries, _ := parseLiteral(text).(dict)
	var hasType, hasOrder, hasShape bool
	h.Type, hasType = parseDescr(entries["descr"])
	h.Fortran, hasOrder = entries["fortran_order"].(bool)
	h.Shape, hasShape = parseShape(entries["shape"])
	if !hasType || !hasOrder || !hasShape || len(entries) != 3 {
		return fmt.Errorf("its header makes no sense: %.200q", text)
	}
	return nil
}

// maxPadding bounds the memory that one record needs.
const maxPadding = 1 << 20

// Match returns the conversion to items of t, or says why the array is not one of that type and shape.
func (h *Header) Match(t Type, shape []int) (*Conversion, error) {
	conversion, err := NewConversion(t, h.Type)
	if err != nil {
		return nil, fault.New(fault.ErrMismatch, "it holds %v", err)
	}
	if !slices.Equal(h.Shape, shape) {
		return nil, fault.New(fault.ErrMismatch, "it has the shape %.400s, not %s", spellShape(h.Shape), spellShape(shape))
	}
	if padding := h.Type.Size - h.Type.Packed().Size; padding > maxPadding {
		return nil, fmt.Errorf("each record has %d bytes of padding, and the limit is %d", padding, maxPadding)
	}
	return conversion, nil
}
