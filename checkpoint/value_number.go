package checkpoint

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strconv"
)

// floatForm is a string for what JSON has no number for.
func floatForm(v reflect.Value) any {
	switch f := v.Float(); {
	case math.IsNaN(f):
		return fmt.Sprintf("NaN(%x)", bitsOf(v).Uint())
	case math.IsInf(f, 0):
		return fmt.Sprint(f)
	case v.Kind() == reflect.Float32:
		return float32(f)
	default:
		return f
	}
}

func (d *decoder) decodeFloat(v reflect.Value) error {
	token, err := d.Token()
	if err != nil {
		return err
	}
	switch token := token.(type) {
	case json.Number:
		if f, ok := parseFloat(string(token), v.Type().Bits()); ok {
			v.SetFloat(f)
			return nil
		}
	case string:
		var bits uint64
		if _, err := fmt.Sscanf(token, "NaN(%x)", &bits); err == nil {
			if bitsOf(v).SetUint(bits); bitsOf(v).OverflowUint(bits) || !math.IsNaN(v.Float()) { // it was of the other size
				v.SetFloat(math.NaN())
			}
			return nil
		}
		if f, _ := strconv.ParseFloat(token, 64); token == "+Inf" || token == "-Inf" {
			v.SetFloat(f)
			return nil
		}
	}
	return fmt.Errorf("%s cannot hold %.100v", v.Type(), token)
}

// parseFloat reports whether a float of that size keeps all of a JSON
// number: whether it equals the number, or would be written as that.
func parseFloat(text string, bits int) (f float64, whole bool) {
	f, err := strconv.ParseFloat(text, bits)
	if err != nil {
		return 0, false
	}
	if text == strconv.FormatFloat(f, 'f', -1, bits) {
		return f, true
	}
	stored, ok := new(big.Rat).SetString(text)
	written, _ := new(big.Rat).SetString(strconv.FormatFloat(f, 'e', -1, bits))
	return f, ok && (stored.Cmp(written) == 0 || stored.Cmp(new(big.Rat).SetFloat64(f)) == 0)
}

// A gobFloat is a big.Float with its precision and rounding mode, which its text lacks.
type gobFloat struct {
	Gob []byte `json:"gob"`
}

func (d *decoder) decodeBigFloat(f *big.Float) error {
	if d.peek() != '"' {
		var stored gobFloat
		if err := d.decode(reflect.ValueOf(&stored).Elem()); err != nil {
			return err
		}
		return f.GobDecode(stored.Gob)
	}
	// Version 1 has only the digits. They get the usual 64 bits, or as many as keep them all.
	var text string
	if err := d.Decode(&text); err != nil {
		return err
	}
	if err := f.UnmarshalText([]byte(text)); err != nil || f.Text('g', -1) == text {
		return err
	}
	return f.SetPrec(max(64, 4*uint(len(text)))).UnmarshalText([]byte(text))
}
