package numbering

import (
	"slices"
	"strconv"
	"time"
)

// Values are what the fields of a format stand for.
type Values struct {
	N      int64
	Date   Date
	Scope  string
	Region int
}

// Text writes one number of the series.
func (d Definition) Text(v Values) string {
	starts := d.fiscalYear(v.Date)
	ends := starts
	if d.YearStarts != time.January {
		ends++
	}
	text := make([]byte, 0, 64)
	for _, p := range d.parts {
		switch p.field {
		case number:
			text = appendPadded(text, v.N, d.Digits)
		case year:
			text = appendPadded(text, v.Date.year(), 4)
		case year2:
			text = appendPadded(text, v.Date.year()%100, 2)
		case month:
			text = appendPadded(text, int(v.Date.month()), 2)
		case day:
			text = appendPadded(text, v.Date.day(), 2)
		case fiscal:
			text = appendPadded(text, starts, 4)
		case fiscal2:
			text = appendPadded(text, starts%100, 2)
		case fiscalEnd:
			text = appendPadded(text, ends, 4)
		case fiscalEnd2:
			text = appendPadded(text, ends%100, 2)
		case scope:
			text = append(text, v.Scope...)
		case region:
			text = appendPadded(text, v.Region, 0)
		case region2:
			text = appendPadded(text, v.Region, 2)
		case luhn:
			text = append(text, luhnDigit(text))
		default:
			text = append(text, p.text...)
		}
	}
	return string(text)
}

// appendPadded writes n with leading zeros, in at least width digits.
func appendPadded[N int | int64](text []byte, n N, width int) []byte {
	var buf [20]byte
	digits := strconv.AppendInt(buf[:0], int64(n), 10)
	for range width - len(digits) {
		text = append(text, '0')
	}
	return append(text, digits...)
}

// luhnDigit returns the check digit for the digits in text, skipping all else.
func luhnDigit(text []byte) byte {
	sum, double := 0, true
	for _, c := range slices.Backward(text) {
		if c < '0' || c > '9' {
			continue
		}
		n := int(c - '0')
		if double {
			n = 2*n/10 + 2*n%10 // the sum of the digits of 2n
		}
		sum, double = sum+n, !double
	}
	return '0' + byte((10-sum%10)%10)
}
