package counter

import "math"

const day = 24 * 3600.0 // in seconds

// Usage is a tag's recent traffic, as sums that decay exponentially: an event counts
// for 1 when it happens, 0.37 a day later and 0.14 after two days. Divide a sum by
// Seconds for its rate.
//
// The stored sums are those at time At, which moves about once a day. A later event
// is added with a weight above 1 (1.65 after half a day), in place of decaying the
// rest. So the UPDATE of a reservation only has to add to each column.
type Usage struct {
	At int64 `db:"usage_ms"`

	Seconds      float64 `db:"usage_seconds"`
	Reservations float64 `db:"usage_reservations"`
	Reserved     float64 `db:"usage_reserved"` // less what was handed back
	Issued       float64 `db:"usage_issued"`   // a process reports these with its next write
	Starts       float64 `db:"usage_starts"`   // first reservations of a process
	Closes       float64 `db:"usage_closes"`   // clean exits of a process
}

// usageOf returns what one reservation adds.
func usageOf(req Request, size int64) Usage {
	u := Usage{Reservations: 1, Reserved: float64(size), Issued: float64(req.Issued)}
	if req.Exact {
		u.Issued += float64(size)
	}
	if req.Start {
		u.Starts = 1
	}
	return u
}

// days returns the days from At to now.
func (u Usage) days(now int64) float64 { return float64(max(now-u.At, 0)) / 1000 / day }

// weight returns what an event at now counts for.
func (u Usage) weight(now int64) float64 { return math.Exp(u.days(now)) }

// AsOf returns the usage at a later time.
func (u Usage) AsOf(now int64) Usage {
	if u.At == 0 {
		u.At = now
	}
	kept := math.Exp(-u.days(now))
	u = u.times(kept)
	u.At = max(u.At, now)
	u.Seconds += day * (1 - kept)
	return u
}

// times scales the sums, and rounds what is negligible to zero: PostgreSQL refuses
// numbers that underflow.
func (u Usage) times(factor float64) Usage {
	for _, sum := range []*float64{&u.Seconds, &u.Reservations, &u.Reserved, &u.Issued, &u.Starts, &u.Closes} {
		if *sum *= factor; math.Abs(*sum) < 1e-9 {
			*sum = 0
		}
	}
	return u
}

// add returns the usage with the sums of an event at now added.
func (u Usage) add(now int64, event Usage) Usage {
	if u.days(now) > 1 {
		u = u.AsOf(now)
	}
	event = event.times(u.weight(now))
	u.Reservations += event.Reservations
	u.Reserved = max(u.Reserved+event.Reserved, 0)
	u.Issued += event.Issued
	u.Starts += event.Starts
	u.Closes += event.Closes
	return u
}
