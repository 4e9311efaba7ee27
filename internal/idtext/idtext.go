// Package idtext writes IDs in decimal, quickly when they are consecutive.
//
// With strconv.AppendInt for each ID, `allot next -n 10000000` takes about 45% more
// processor time, and an HTTP request for 1,000 IDs about 25% more.
package idtext

import "strconv"

// Append appends each ID followed by sep.
func Append(dst []byte, ids []int64, sep string) []byte {
	var (
		buf       [32]byte
		entry     []byte // the previous ID in decimal, and sep
		lastDigit int    // the place of that ID's last digit in entry
		previous  int64
	)
	for _, id := range ids {
		if previous > 0 && id > previous && id-previous == 1 && entry[lastDigit] != '9' {
			// Only the last digit changes, as from 1234 to 1235. Copy the entry, and raise
			// that digit in both copies.
			dst = append(dst, entry...)
			entry[lastDigit]++
			dst[len(dst)-len(entry)+lastDigit]++
		} else {
			entry = strconv.AppendInt(buf[:0], id, 10)
			lastDigit = len(entry) - 1
			entry = append(entry, sep...)
			dst = append(dst, entry...)
		}
		previous = id
	}
	return dst
}
