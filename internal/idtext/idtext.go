// Package idtext writes IDs in decimal, quickly when they are consecutive.
package idtext

import "strconv"

// Append appends each ID followed by sep.
func Append(dst []byte, ids []int64, sep string) []byte {
	// Within a run of ten, only the last digit of the previous entry changes.
	var entry []byte
	var previous int64
	var buf [32]byte
	digit := 0
	for _, id := range ids {
		if previous > 0 && id > previous && id-previous == 1 && entry[digit] != '9' {
			dst = append(dst, entry...)
			entry[digit]++
			dst[len(dst)-len(entry)+digit]++
		} else {
			entry = strconv.AppendInt(buf[:0], id, 10)
			digit = len(entry) - 1
			entry = append(entry, sep...)
			dst = append(dst, entry...)
		}
		previous = id
	}
	return dst
}
