package counter

import "math"

const (
	hour = 3600.0
	day  = 24 * hour
)

// Usage is a tag's traffic in bounded space. Each reservation brings it up to
// date in the same UPDATE.
type Usage struct {
	At int64 `db:"usage_ms"`

	// Rate is IDs reserved a second, fading over an hour. It sets the ceiling.
	Rate float64 `db:"usage_rate"`

	// The rest are sums that fade over a day. Divide one by Seconds for its rate.
	Seconds      float64 `db:"usage_seconds"`
	Reservations float64 `db:"usage_reservations"`
	Reserved     float64 `db:"usage_reserved"` // less what was handed back
	Issued       float64 `db:"usage_issued"`   // as processes report it, at their next write
	Starts       float64 `db:"usage_starts"`   // first reservations of a process
	Closes       float64 `db:"usage_closes"`   // clean exits of a process
}

// AsOf returns the usage at a later time, with nothing having happened since.
func (u Usage) AsOf(now int64) Usage {
	if u.At == 0 {
		u.At = now
	}
	if now <= u.At {
		return u
	}
	elapsed := float64(now-u.At) / 1000
	u.At = now
	u.Rate = fade(u.Rate, math.Exp(-elapsed/hour))
	kept := math.Exp(-elapsed / day)
	for _, sum := range []*float64{&u.Seconds, &u.Reservations, &u.Reserved, &u.Issued, &u.Starts, &u.Closes} {
		*sum = fade(*sum, kept)
	}
	u.Seconds += day * (1 - kept)
	return u
}

// fade scales x, and rounds what is negligible to zero: PostgreSQL refuses
// numbers that underflow.
func fade(x, kept float64) float64 {
	if x *= kept; x > 1e-9 {
		return x
	}
	return 0
}

func (u Usage) reserved(now, size int64, req Request) Usage {
	u = u.AsOf(now)
	u.Rate += float64(size) / hour
	u.Reservations++
	u.Reserved += float64(size)
	u.Issued += float64(req.Issued)
	if req.Exact {
		u.Issued += float64(size)
	}
	if req.Start {
		u.Starts++
	}
	return u
}

func (u Usage) closed(now, returned, issued int64) Usage {
	u = u.AsOf(now)
	u.Reserved = max(0, u.Reserved-float64(returned))
	u.Issued += float64(issued)
	u.Closes++
	return u
}
