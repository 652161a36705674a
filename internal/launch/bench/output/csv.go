package output

import "strconv"

// Fields are numbers for a CSV file, in which zero is an empty field.
func Fields(numbers ...float64) []string {
	fields := make([]string, len(numbers))
	for i, x := range numbers {
		if x > 0 {
			fields[i] = strconv.FormatFloat(x, 'f', 2, 64)
		}
	}
	return fields
}
